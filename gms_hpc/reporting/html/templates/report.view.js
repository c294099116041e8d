// The view is the reader's selection. The URL fragment is its only store, so controls and charts cannot disagree.
// A field (an axis, the method or a numeric option) either has one of the ROLES, or is fixed at one value.
const ROLES = ["x", "lines", "panels"];
const METHOD_AXES = ["network", "procedure"];

// Two fields conflict if they are equal, or if one is the method and the other is one of its axes.
function hasConflict(firstName, secondName) {
  const isPartOf = (axis, name) => name === "method" && METHOD_AXES.includes(axis);
  return firstName === secondName || isPartOf(firstName, secondName) || isPartOf(secondName, firstName);
}

// Return the rows of each block. If `x` is an option, the components without that option are omitted.
function getBlockRows(source, chartType, x) {
  const variant = chartType.tradeOffRates ? "(curves)" : x;
  return source.blocks.map((block) => (Object.hasOwn(block.variants, variant) ? block.variants[variant] : block.rows));
}

// Return the values of `field` that occur in `blocks`, each with its `rowCount`.
function getFieldValues(field, blocks) {
  const rows = blocks.flat().filter((row) => Object.hasOwn(row.keys, field.name));
  const boundRows = rows.filter((row) => !row.freeAxes.includes(field.name));
  const rowsByKey = Map.groupBy(boundRows.length ? boundRows : rows, (row) => row.keys[field.name]);
  return field.values
    .filter((value) => rowsByKey.has(value.key))
    .map((value) => ({ ...value, rowCount: rowsByKey.get(value.key).length }));
}

// Return the names of the fields that can have `role`: those that vary, and that of the initial view.
function listCandidates(source, chartType, role, blocks) {
  const { initialView, hasFixedX } = chartType;
  if (role === "x" && hasFixedX) return [initialView.x];
  const isVarying = (field) => (field.isOption ? field.values : getFieldValues(field, blocks)).length > 1;
  const isRedundant = (field) =>
    field.name === "method" && !METHOD_AXES.every((axis) => isVarying(source.fields.get(axis)));
  const isEligible = (field) => (role === "x" || !field.isOption) && isVarying(field) && !isRedundant(field);
  return [...source.fields.values()]
    .filter((field) => field.name === initialView[role] || isEligible(field))
    .map((field) => field.name)
    .filter((name) => !(hasFixedX && name === initialView.x));
}

// Return the view that the URL `fragment` encodes. An invalid or missing parameter defaults to the initial view.
function parseView(fragment) {
  const parameters = new URLSearchParams(fragment.replace(/^#/, ""));
  const requestedType = parameters.get("show");
  const show = Object.hasOwn(DATA.chartTypes, requestedType) ? requestedType : Object.keys(DATA.chartTypes)[0];
  const chartType = DATA.chartTypes[show];
  const source = DATA.sources[chartType.source];
  const view = { show, chartType, source, candidates: {}, blocks: getBlockRows(source, chartType, "") };
  const assignedNames = [];
  const isAvailable = (name) => name === "" || !assignedNames.some((other) => hasConflict(name, other));
  const axes = [...source.fields.values()].filter((field) => !field.isOption && field.name !== "method");
  for (const role of ROLES) {
    const candidates = listCandidates(source, chartType, role, view.blocks);
    if (role === "panels") candidates.unshift("");
    const requested = parameters.get(role);
    const preferred = [requested, chartType.initialView[role]].filter((name) => candidates.includes(name));
    const available = [...preferred, ...candidates, ...axes.map((field) => field.name)].filter(isAvailable);
    // A default must not take a field that the fragment requests for a later role.
    const laterRequests = ROLES.slice(ROLES.indexOf(role) + 1).map((laterRole) => parameters.get(laterRole));
    const isReserved = (name) => laterRequests.some((other) => other && hasConflict(name, other));
    view[role] = available.find((name) => name === requested || !isReserved(name)) ?? available[0];
    view.candidates[role] = removeDuplicates([...candidates, view[role]]);
    assignedNames.push(view[role]);
    if (role === "x") view.blocks = getBlockRows(source, chartType, view.x);
  }
  view.fixed = axes
    .filter((field) => isAvailable(field.name))
    .map((field) => selectFixedValue(view, field, parameters.get(field.name)));
  view.metrics = selectMetrics(view, parameters.getAll("metrics"));
  view.hiddenLines = parameters.getAll("hide");
  view.fitsScales = parameters.has("fit");
  view.showsTable = parameters.has("table");
  view.zooms = parseZooms(parameters.getAll("zoom"));
  return view;
}

// Return the zoomed ranges [xLow, xHigh, yLow, yHigh] by panel index. Each of `texts` lists an index and its ranges.
function parseZooms(texts) {
  const isValid = (numbers) => numbers.length === 5 && numbers.every(Number.isFinite);
  const records = texts.map((text) => text.split("_").map(Number)).filter(isValid);
  return new Map(records.map(([panelIndex, ...ranges]) => [panelIndex, ranges]));
}

const formatZooms = (zooms) =>
  [...zooms].map(([panelIndex, ranges]) => [panelIndex, ...ranges.map((bound) => formatNumber(bound, 6))].join("_"));

// Fix `field` at `requestedKey`, else at its value in the initial view, else at a value with the most rows.
function selectFixedValue(view, field, requestedKey) {
  const values = getFieldValues(field, view.blocks);
  const findValue = (key) => values.find((value) => value.key === key);
  const maxRowCount = Math.max(...values.map((value) => value.rowCount));
  const mostFrequent = values.filter((value) => value.rowCount === maxRowCount);
  const fallback = mostFrequent[field.isNumeric ? Math.floor(mostFrequent.length / 2) : 0];
  const selected = findValue(requestedKey) ?? findValue(view.chartType.initialView.fixed[field.name]) ?? fallback;
  return { field, values, key: selected.key };
}

// Return the metrics that `texts` request, else those of the initial view, else all.
// Each text is one name, which may contain commas, or a comma-separated list of names.
function selectMetrics(view, texts) {
  const findMetrics = (names) =>
    removeDuplicates(names).flatMap((name) => view.source.metrics.filter((metric) => metric.name === name));
  const splitNames = (text) => (findMetrics([text]).length ? [text] : text.split(","));
  const requested = view.chartType.hasFixedX ? [] : findMetrics(texts.flatMap(splitNames));
  const initial = findMetrics(view.chartType.initialView.metrics);
  return [requested, initial].find((metrics) => metrics.length) ?? view.source.metrics;
}

// Return the values of the URL parameter `metrics`: one list, or one per metric if a name contains a comma.
function formatMetricNames(metrics) {
  const names = metrics.map((metric) => metric.name);
  return names.some((name) => name.includes(",")) ? names : [names.join()];
}

// Return the URL fragment of `view` with `overrides` applied. An override of null removes its parameter.
function buildFragment(view, overrides) {
  const valuesByName = { show: view.show, x: view.x, lines: view.lines, panels: view.panels };
  for (const { field, values, key } of view.fixed) {
    if (values.length > 1) valuesByName[field.name] = key;
  }
  valuesByName.metrics = formatMetricNames(view.metrics);
  valuesByName.hide = view.hiddenLines;
  valuesByName.fit = view.fitsScales ? 1 : null;
  valuesByName.table = view.showsTable ? 1 : null;
  valuesByName.zoom = formatZooms(view.zooms);
  const parameters = new URLSearchParams();
  for (const [name, values] of Object.entries({ ...valuesByName, ...overrides })) {
    if (values === null) continue;
    for (const value of [values].flat()) parameters.append(name, value);
  }
  return `#${parameters}`;
}

// Return the overrides that give `role` to the field `name`. If that field has another role, the two are swapped.
function buildRoleOverrides(view, role, name) {
  const overrides = { [role]: name };
  for (const otherRole of ROLES) {
    if (otherRole !== role && name && hasConflict(view[otherRole], name)) {
      overrides[otherRole] = hasConflict(view[role], name) ? "" : view[role];
    }
  }
  if (overrides.x === "") overrides.x = view.candidates.x.find((candidate) => !hasConflict(candidate, name)) ?? null;
  if ("lines" in overrides) overrides.hide = [];
  if ("x" in overrides) {
    // An option on the x axis relabels the components of its axis, so the selected label may no longer have a curve.
    const relabeledBlocks = view.source.blocks.filter((block) => Object.hasOwn(block.variants, overrides.x));
    for (const axis of relabeledBlocks.flatMap((block) => Object.keys(block.rows[0].keys))) {
      if (!view.source.fields.get(axis).isNumeric) overrides[axis] = null;
    }
  }
  return overrides;
}
