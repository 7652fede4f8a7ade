// Given to the project's own `mocha` command with `--require`. The exit code is the verdict.
'use strict'

const { receive, send } = require('./channel.cjs')
const { watchMocha } = require('./mocha_watch.cjs')
const { Trial } = require('./trial.cjs')

const Mocha = require('./mocha_class.cjs')

const trial = new Trial(receive())
watchMocha(Mocha)
process.on('exit', () => trial.report())

// What mocha has made of its flags and config files is all that a warm worker needs.
const { loadFilesAsync } = Mocha.prototype
Mocha.prototype.loadFilesAsync = function () {
  Mocha.prototype.loadFilesAsync = loadFilesAsync
  const { grep, rootHooks, globalSetup, globalTeardown, ...options } = this.options
  options.require = [options.require].flat().filter((name) => name !== __filename)
  send('settings', { options, grep: grep && [grep.source, grep.flags], files: this.files, flags: process.execArgv })
  return loadFilesAsync.apply(this, arguments)
}
