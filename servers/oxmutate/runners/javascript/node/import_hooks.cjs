// Node never forgets an ES module, so each run imports the project's own under a new query string.
'use strict'

/** Builtins with which a test cannot write a file. */
const PURE_BUILTIN = /^(node:)?(assert|buffer|crypto|events|path|querystring|stream|test|timers|url|util)\b/
const OWN = /^file:(?!.*\/node_modules\/)/

let shared

function renew(resolved, { parentURL = '', conditions }) {
  const { url } = resolved
  if (OWN.test(url)) {
    if ([...conditions].includes('require') || url.includes('oxmutate-run=')) return resolved
    const renewed = new URL(url)
    renewed.search += `${renewed.search && '&'}oxmutate-run=${shared[0]}`
    return { ...resolved, url: renewed.href }
  }
  if (OWN.test(parentURL) && !PURE_BUILTIN.test(url)) shared[url.startsWith('node:') ? 1 : 2] = 1
  return resolved
}

exports.PURE_BUILTIN = PURE_BUILTIN
exports.initialize = (data) => {
  shared = data
}
exports.resolve = async (specifier, context, next) => renew(await next(specifier, context), context)
exports.resolveNow = (specifier, context, next) => renew(next(specifier, context), context)
