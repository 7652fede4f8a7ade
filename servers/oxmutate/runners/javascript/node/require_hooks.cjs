// Makes each run load its CommonJS modules anew, and tells the trial of any that it could not.
'use strict'

const Module = require('node:module')
const { isModuleNamespaceObject } = require('node:util').types

const { RUNNER } = require('./import_hooks.cjs')
const { Trial } = require('./trial.cjs')

const inPackage = (path) => path.includes('/node_modules/')

/** Returns the function to call between runs. */
exports.watchRequire = () => {
  const preloaded = new Set(Object.keys(Module._cache))
  const stays = (path) =>
    preloaded.has(path) || path.endsWith('.node') || (inPackage(path) && !Trial.current.job.reloads)

  const resolved = new Map()
  let detours = 0

  function resolve(request, parent) {
    const key = `${parent?.path}\0${request}`
    try {
      if (!resolved.has(key)) resolved.set(key, Module._resolveFilename(request, parent))
    } catch {
      // Loading it will say why, unless a hook knows better.
    }
    return resolved.get(key)
  }

  /**
   * `import` puts an empty entry in the cache for each file that a CommonJS module re-exports. Where Node remembers
   * the request from before, it takes that entry for a cycle. It remembers requests by the parent's `path`.
   */
  function asking(parent, path) {
    const isEmpty = parent && Module._cache[path]?.loaded === false
    return isEmpty ? Object.create(parent, { path: { value: `${parent.path}#${++detours}` } }) : parent
  }

  function note(path, exported) {
    if (Module.isBuiltin(path ?? '')) return Trial.current.usesBuiltin(path)
    if (RUNNER.test(path)) return
    if (!path || stays(path) || isModuleNamespaceObject(exported)) Trial.current.usesPackage()
    else if (inPackage(path)) Trial.current.usesPackage(true)
  }

  const load = Module._load
  Module._load = function (request, parent, ...rest) {
    const path = resolve(request, parent)
    const exported = load.call(this, request, asking(parent, path), ...rest)
    const from = parent?.filename
    if (from && !stays(from) && (!inPackage(from) || from in Module._cache)) note(path, exported)
    return exported
  }

  return () => {
    for (const path of Object.keys(Module._cache)) if (!stays(path)) delete Module._cache[path]
    // A module that stays would keep every run's modules alive.
    for (const path of preloaded) Module._cache[path]?.children?.splice(0)
  }
}
