// Preloaded into Playwright's driver for the Firefox tests.
// Since 1.65 the driver sets the color scheme of every new browser context with a WebDriver BiDi command that
// Firefox does not implement (checked in ESR 153 and in 157). No test emulates a color scheme, so the command is
// replaced, in memory, with one that has no effect. Delete this file once Firefox implements it.
const { registerHooks } = require("node:module");

registerHooks({
  load(url, context, loadNext) {
    const module = loadNext(url, context);
    if (!url.endsWith(".js")) return module;
    const source = String(module.source).replaceAll('"emulation.setMediaFeaturesOverride"', '"session.status"');
    return { ...module, source };
  },
});
