// Decoding of the data that explorer.py and packing.py embed in the page, and general helpers.
const DATA = JSON.parse(document.getElementById("explorer-data").textContent);
const APPEARANCE = DATA.appearance;
const BYTES_PER_VALUE = 4;

// Return the Float32Array that packing.py encoded as `base64Text`: deflated, with its bytes shuffled into planes.
async function decodeArray(base64Text) {
  const characters = atob(base64Text);
  const compressed = new Uint8Array(characters.length);
  for (let index = 0; index < compressed.length; index++) compressed[index] = characters.charCodeAt(index);
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const valueCount = planes.length / BYTES_PER_VALUE;
  const bytes = new Uint8Array(planes.length);
  for (let plane = 0; plane < BYTES_PER_VALUE; plane++) {
    for (let index = 0; index < valueCount; index++) {
      bytes[BYTES_PER_VALUE * index + plane] = planes[plane * valueCount + index];
    }
  }
  return new Float32Array(bytes.buffer);
}

// Decode the arrays of every data source in place, and index its fields by name and their values by key.
async function loadSources() {
  for (const source of Object.values(DATA.sources)) {
    for (const [name, text] of Object.entries(source.arrays)) source.arrays[name] = await decodeArray(text);
    for (const field of source.fields) field.byKey = new Map(field.values.map((value) => [value.key, value]));
    source.fields = new Map(source.fields.map((field) => [field.name, field]));
  }
}

// Return the estimate of `metric` for the cell at `offset`. A missing mean or standard error is null.
function readEstimate(source, offset, metric) {
  const index = offset + source.metrics.indexOf(metric);
  const readValue = (name) => {
    const value = source.arrays[name]?.[index];
    return value === undefined || Number.isNaN(value) ? null : value;
  };
  return {
    mean: readValue("mean"),
    se: readValue("se"),
    models: readValue("models") ?? 0,
    failures: readValue("failures") ?? 0,
    flags: readValue("point_flags") ?? 0,
  };
}

const removeDuplicates = (values) => [...new Set(values)];
const formatNumber = (value, significantDigits) => String(Number(value.toPrecision(significantDigits)));
const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// Names from the study reach the page only as text nodes, or escaped with this function for Plotly's markup.
const escapeMarkup = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);

function appendElement(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}
