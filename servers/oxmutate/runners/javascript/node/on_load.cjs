// Changes a tool's module as the tool loads it, wherever it is installed.
'use strict'

const Module = require('node:module')

const amendments = []
const amended = new WeakMap()

/** `request` is what the tool passes to `require`. `amend` may return other exports to use instead. */
exports.onLoad = (request, amend) => {
  if (amendments.push({ request, amend }) > 1) return
  const load = Module._load
  Module._load = function (asked) {
    const loaded = load.apply(this, arguments)
    const matching = amendments.filter(({ request }) => request.test(asked))
    if (matching.length === 0 || Object(loaded) !== loaded) return loaded
    if (!amended.has(loaded)) amended.set(loaded, matching.reduce((it, { amend }) => amend(it) ?? it, loaded))
    return amended.get(loaded)
  }
}

/** `amend` takes and returns jest's `{ globalConfig, configs }`, once presets and flags have had their say. */
exports.onJestConfig = (amend) =>
  exports.onLoad(/^jest-config$/, (loaded) =>
    Object.create(loaded, {
      readConfigs: {
        value: async (...args) => {
          const read = await loaded.readConfigs(...args)
          return { ...read, ...amend(read) }
        },
      },
    }),
  )
