// Jest's module runtime, which it makes for each test file: the place to follow that file's tests.
'use strict'

const { createRequire } = require('node:module')

const jest = require('./jest_start.cjs')
const probes = require('./probes.cjs')
const { Trial } = require('./trial.cjs')

const JestRuntime = createRequire(jest.runner)('jest-runtime').default
const RETRY_TIMES = Symbol.for('RETRY_TIMES')

const packageFiles = new Map()
let lastFiles = new Map()

module.exports = class extends JestRuntime {
  constructor(config, environment, resolver, transformer, files, ...rest) {
    for (const [path, text] of lastFiles) if (path.includes('/node_modules/')) packageFiles.set(path, text)
    for (const [path, text] of packageFiles) files.set(path, text)
    lastFiles = files
    Object.defineProperty(environment.global, '__oxmutate__', { value: probes })
    follow(environment, Trial.current)
    super(config, environment, resolver, transformer, files, ...rest)
  }
}

function* tasksIn(block, prefix = '') {
  for (const task of block.children) {
    yield [task, prefix + task.name]
    if (task.children) yield* tasksIn(task, `${prefix}${task.name} > `)
  }
}

function follow(environment, trial) {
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

  const handlers = {
    run_start(_, { rootDescribeBlock }) {
      blocks.push(rootDescribeBlock)
      for (const [task, name] of tasksIn(rootDescribeBlock)) {
        if (task.children) blocks.push(task)
        else names.set(task, trial.unique(name))
        if (trial.skip.has(names.get(task))) task.mode = 'skip'
      }
    },
    test_start({ test }) {
      if (trial.bailed) test.mode = 'skip'
      // A test that is tried again is still one test.
      running.set(test, trial.begin(names.get(test), running.get(test)))
    },
    test_skip: ({ test }) => trial.withdraw(running.get(test)),
    test_todo: ({ test }) => trial.withdraw(running.get(test)),
    test_done({ test }, state) {
      trial.end(running.get(test))
      if (test.errors.length > 0 && !global[RETRY_TIMES] && !state.describeRetryOptions?.size) fail(test)
      if (trial.bailed) for (const block of blocks) block.children.length = 0
    },
    run_finish() {
      for (const test of running.keys()) if (test.errors.length > 0 && !trial.hasFailed(names.get(test))) fail(test)
    },
    error({ error }) {
      if (!(error instanceof OwnError)) trial.doubt = 'an error escaped that an earlier run may have caused'
    },
  }

  const own = environment.handleTestEvent?.bind(environment)
  environment.handleTestEvent = (event, state) => {
    const handle = () => void handlers[event.name]?.(event, state)
    const pending = own?.(event, state)
    return pending?.then ? pending.then(handle) : handle()
  }
}
