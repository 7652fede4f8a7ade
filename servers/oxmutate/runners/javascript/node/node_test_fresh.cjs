// Preloaded into `node FILE`, which is what `node --test` runs for each file. The exit code is the verdict.
'use strict'

// Processes and threads that the tests start must not take jobs.
if (require('node:worker_threads').isMainThread) {
  process.execArgv.splice(process.execArgv.indexOf(`--require=${__filename}`), 1)

  const { Trial } = require('./trial.cjs')
  const trial = new Trial(require('./channel.cjs').receive())
  require('./node_test_watch.cjs').watchTests(() => (trial.environment = 'node:test'))
  process.on('exit', () => trial.report())
}
