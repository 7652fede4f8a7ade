// Jest's module runtime, which it makes for each test file: the place to follow that file's tests.
'use strict'

const { createRequire } = require('node:module')

const jest = require('./jest_start.cjs')
const { loadJestFaster } = require('./jest_modules.cjs')
const probes = require('./probes.cjs')
const reads = require('./reads.cjs')
const shortcuts = require('./shortcuts.json')
const { Trial } = require('./trial.cjs')

const JestRuntime = createRequire(jest.runner)('jest-runtime').default
const EXPECT = Symbol.for('$$jest-matchers-object')
const RETRY_TIMES = Symbol.for('RETRY_TIMES')

module.exports = class extends JestRuntime {
  constructor(config, environment, resolver, transformer, ...rest) {
    Trial.current.onLoaded()
    for (const name of ['transform', 'transformAsync', 'transformJson']) reads.asTool(transformer, name)
    Object.defineProperty(environment.global, '__oxmutate__', { value: probes })
    super(config, environment, resolver, transformer, ...rest)
    if (shortcuts['jest-modules']) loadJestFaster(this, environment)
    follow(environment, this, Trial.current)
  }
}

function* tasksIn(block, prefix = '') {
  for (const task of block.children) {
    yield [task, prefix + task.name]
    if (task.children) yield* tasksIn(task, `${prefix}${task.name} > `)
  }
}

/** Listen to jest's events for one test file, and record its tests and failures in the trial. */
function follow(environment, runtime, trial) {
  const { global } = environment
  const OwnError = require('node:vm').runInContext('Error', environment.getVmContext())
  const names = new Map()
  const running = new Map()
  const blocks = []
  trial.environment = 'jest'

  function fail(test) {
    const [error] = test.errors
    trial.fail(names.get(test), Array.isArray(error) ? (error[0] ?? error[1]) : error)
    // Jest would spend longer on laying them out than on the tests.
    if (trial.bailed) test.errors.length = 0
  }

  // To really exit would cost a new process. With a code other than 0, it would fail the suite however jest is run.
  const { exit } = global.process
  let latest
  global.process.exit = (code) => {
    if (!Number.isInteger(code) || code % 256 === 0 || trial.job.fresh || !trial.job.bail) return exit(code)
    const error = new Error(`the tests called process.exit(${code})`)
    trial.fail(names.get(latest) ?? null, error)
    throw error
  }

  let state
  const mayRetry = () => global[RETRY_TIMES] || state.describeRetryOptions?.size

  const handlers = {
    run_start() {
      const { rootDescribeBlock } = state
      blocks.push(rootDescribeBlock)
      for (const [task, name] of tasksIn(rootDescribeBlock)) {
        if (task.children) blocks.push(task)
        else names.set(task, trial.unique(name))
        if (trial.skip.has(names.get(task))) task.mode = 'skip'
      }
    },
    test_start({ test }) {
      latest = test
      if (trial.bailed) test.mode = 'skip'
      // A test that is tried again is still one test.
      running.set(test, trial.begin(names.get(test), running.get(test)))
    },
    test_fn_failure() {
      // Nobody will read its stack, and to map one is slow.
      if (trial.job.bail && !mayRetry()) runtime.getSourceMaps().clear()
    },
    test_skip: ({ test }) => trial.withdraw(running.get(test)),
    test_todo: ({ test }) => trial.withdraw(running.get(test)),
    test_done({ test }) {
      trial.end(running.get(test))
      if (test.errors.length > 0 && !mayRetry()) fail(test)
      if (trial.bailed) for (const block of blocks) block.children.length = 0
    },
    run_finish() {
      // Jest would write the snapshots again, since some were not compared.
      if (trial.bailed) global[EXPECT].state.snapshotState.save = () => ({})
      for (const test of running.keys()) if (test.errors.length > 0 && !trial.hasFailed(names.get(test))) fail(test)
    },
    error({ error }) {
      if (!(error instanceof OwnError)) trial.doubt = 'an error escaped that an earlier run may have caused'
    },
  }

  const own = environment.handleTestEvent?.bind(environment)
  environment.handleTestEvent = (event, current) => {
    state = current
    const handle = () => void handlers[event.name]?.(event)
    const pending = own?.(event, state)
    return pending?.then ? pending.then(handle) : handle()
  }
}
