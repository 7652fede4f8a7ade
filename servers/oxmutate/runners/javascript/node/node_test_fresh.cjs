// Preloaded into `node FILE`, which is what `node --test` runs for each file.
'use strict'

// Processes and threads that the tests start must not take jobs.
if (require('node:worker_threads').isMainThread) {
  process.execArgv.splice(process.execArgv.indexOf(`--require=${__filename}`), 1)

  const { Trial } = require('./trial.cjs')
  const trial = new Trial(require('./channel.cjs').receive())
  require('./node_test_watch.cjs').watchTests((root) => {
    trial.environment = 'node:test'
    // From Node 22 on, a file's own `after` hook fails the run through its report alone, and leaves the exit code.
    queueMicrotask(() => {
      const { reporter } = root
      const { fail } = reporter
      reporter.fail = (...args) => {
        const [, , , , details, directive] = args
        if (!directive?.todo && trial.failures.length === 0) trial.fail(null, details.error)
        return fail.apply(reporter, args)
      }
    })
  })
  process.on('exit', () => trial.report())
}
