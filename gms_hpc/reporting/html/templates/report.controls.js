// The controls and the legend. They are rebuilt for each view, and change only the URL fragment, through `onNavigate`.
const ROLE_TITLES = { x: "x axis", lines: "lines", panels: "panels" };
// The SVG paths of Plotly's markers, in a box of ±5 pixels.
const MARKER_PATHS = {
  circle: "M4 0a4 4 0 1 1-8 0a4 4 0 1 1 8 0",
  square: "M-4-4h8v8h-8z",
  "x-thin": "M-4-4l8 8m0-8l-8 8",
  "triangle-up": "M-4.5 3h9l-4.5-7.5z",
  diamond: "M0-5l5 5l-5 5l-5-5z",
  "triangle-down": "M-4.5-3h9l-4.5 7.5z",
  cross: "M-1.5-4.5h3v3h3v3h-3v3h-3v-3h-3v-3h3z",
  star: "M0-5l1.2 3.5h3.6l-2.9 2.1l1 3.4l-2.9-2l-2.9 2l1-3.4l-2.9-2.1h3.6z",
  "triangle-left": "M3-4.5v9l-7.5-4.5z",
  "triangle-right": "M-3-4.5v9l7.5-4.5z",
  hexagon: "M0-4.5l4 2.2v4.6l-4 2.2l-4-2.2v-4.6z",
};

// `options` holds a [value, text] pair for each entry of the dropdown.
function appendDropdown(parent, name, title, options, selectedValue, onChange) {
  const label = appendElement(parent, "label", { className: "dropdown" });
  appendElement(label, "span", { textContent: title });
  const select = appendElement(label, "select", { name, id: `dropdown-${name}`, autocomplete: "off" });
  for (const [value, textContent] of options) {
    appendElement(select, "option", { value, textContent, selected: value === selectedValue });
  }
  select.onchange = () => onChange(select.value);
}

function appendCheckbox(parent, name, text, checked, onChange) {
  const label = appendElement(parent, "label", { className: "checkbox" });
  const properties = { type: "checkbox", name, id: `checkbox-${name}`, checked, autocomplete: "off" };
  const checkbox = appendElement(label, "input", properties);
  label.append(` ${text}`);
  checkbox.onchange = () => onChange(checkbox.checked);
  return checkbox;
}

function renderControls(container, view, onNavigate) {
  container.replaceChildren();
  const updateView = (overrides) => onNavigate(buildFragment(view, { zoom: [], ...overrides }));
  renderDropdowns(appendElement(container, "fieldset", { ariaLabel: "What is shown" }), view, updateView);
  renderCheckboxes(appendElement(container, "fieldset", { ariaLabel: "Metrics and scales" }), view, updateView);
}

// Render the dropdowns for the chart type, for each role and for each fixed axis.
function renderDropdowns(fieldset, view, updateView) {
  const chartTypeOptions = Object.entries(DATA.chartTypes).map(([name, chartType]) => [name, chartType.title]);
  appendDropdown(fieldset, "show", "show", chartTypeOptions, view.show, (show) => {
    updateView({ show, x: null, lines: null, panels: null, metrics: null, hide: [] });
  });
  const getFieldTitle = (name) => (name ? view.source.fields.get(name).title : "none");
  for (const role of ROLES) {
    if (view.candidates[role].length <= 1) continue;
    const isSelectable = (name) =>
      name === view[role] || parseView(buildFragment(view, buildRoleOverrides(view, role, name)))[role] === name;
    const options = view.candidates[role].filter(isSelectable).map((name) => [name, getFieldTitle(name)]);
    appendDropdown(fieldset, role, ROLE_TITLES[role], options, view[role], (name) => {
      updateView(buildRoleOverrides(view, role, name));
    });
  }
  for (const { field, values, key } of view.fixed) {
    if (values.length <= 1) continue;
    const options = values.map((value) => [value.key, value.text]);
    appendDropdown(fieldset, field.name, field.title, options, key, (newKey) => updateView({ [field.name]: newKey }));
  }
}

// Render the checkboxes for the metrics and for the scales. The last visible metric cannot be unchecked.
function renderCheckboxes(fieldset, view, updateView) {
  for (const metric of view.chartType.hasFixedX ? [] : view.source.metrics) {
    const isVisible = view.metrics.includes(metric);
    const metricsAfterToggle = isVisible ? view.metrics.filter((other) => other !== metric) : [...view.metrics, metric];
    const checkbox = appendCheckbox(fieldset, metric.name, metric.name, isVisible, () => {
      updateView({ metrics: formatMetricNames(metricsAfterToggle) });
    });
    checkbox.disabled = !metricsAfterToggle.length;
    checkbox.parentNode.title = metric.title;
  }
  appendCheckbox(fieldset, "fit", "fit the scales to this view", view.fitsScales, (isChecked) => {
    updateView({ fit: isChecked ? 1 : null });
  });
}

// Return the SVG markup of a legend entry's line and marker. It contains no text from the study.
function buildLegendIcon(view, style) {
  let paths = "";
  if (view.source.fields.get(view.x).isNumeric) {
    paths += `<path d="M-17 0h34" stroke-width="${style.width}" stroke-dasharray="${formatDashes(style)}"/>`;
  }
  if (view.show !== "entries") paths += `<path d="${MARKER_PATHS[style.marker]}" stroke-width="1.3"/>`;
  const size = 'width="34" height="12" viewBox="-17 -6 34 12"';
  return `<svg ${size} fill="none" stroke="${style.color}" aria-hidden="true">${paths}</svg>`;
}

// Append a legend to `figure`, with one button per line that toggles its visibility.
function appendLegend(figure, id, view, lines, onNavigate) {
  const legend = appendElement(figure, "div", { className: "chart-legend", id });
  for (const [index, line] of lines.entries()) {
    const properties = { type: "button", id: `${id}-${index}`, title: "Hide or show this line" };
    const button = appendElement(legend, "button", properties);
    button.innerHTML = buildLegendIcon(view, line.style);
    button.append(line.label);
    button.setAttribute("aria-pressed", !line.isHidden);
    const hide = line.isHidden ? view.hiddenLines.filter((key) => key !== line.key) : [...view.hiddenLines, line.key];
    button.onclick = () => onNavigate(buildFragment(view, { hide }));
  }
}
