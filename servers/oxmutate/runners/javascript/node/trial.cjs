// One run of one test file: which tests ran, what each reached, and what failed.
'use strict'

const { flushCompileCache } = require('node:module')
const { Server } = require('node:net')
const { stripVTControlCharacters } = require('node:util')

const { send } = require('./channel.cjs')
const { PURE_BUILTIN } = require('./import_hooks.cjs')
const probes = require('./probes.cjs')
const reads = require('./reads.cjs')

const now = performance.now.bind(performance)

/** One run of a test file: it collects the tests, their probes and the failures, and reports them. */
class Trial {
  static current

  constructor(job) {
    this.job = job
    this.skip = new Set(job.skip)
    this.names = new Map()
    this.running = new Set()
    this.tests = new Set()
    this.outside = new Set()
    this.failures = []
    /** `Run.uses` in runs.py lists these. */
    this.uses = new Set()
    /** The ids of the mutants that were loaded. */
    this.loaded = new Set()
    /** The kept map's marks of the functions that were called. */
    this.called = new Set()
    /** Why this run cannot stand for one in a fresh process. */
    this.doubt = null
    this.runaway = false
    this.isTesting = false
    this.awaited = 0
    this.reads = reads.begin()
    Trial.current = this
    probes.switchedOn = job.switchedOn
    probes.forget()
  }

  get bailed() {
    return this.runaway || (this.job.bail && this.failures.length > 0)
  }

  /** The name, numbered if another test has it already. */
  unique(name) {
    const count = (this.names.get(name) ?? 0) + 1
    this.names.set(name, count)
    return count === 1 ? name : `${name} (${count})`
  }

  /** `test` is what an earlier call gave, if this is another try of it. */
  begin(name, test = { name, started: now(), probes: new Set() }) {
    if (!this.isTesting) send('testing')
    this.isTesting = true
    if (this.job.record) {
      this.#takeLogged()
      this.running.add(test)
      this.tests.add(test)
    }
    return test
  }

  /** It has turned out to be skipped. */
  withdraw(test) {
    this.running.delete(test)
    this.tests.delete(test)
    for (const probe of test.probes) this.hit(probe)
  }

  hasFailed(name) {
    return this.failures.some((failure) => failure.test === name)
  }

  end(test) {
    test.seconds = (now() - test.started) / 1000
    if (this.job.record) this.#takeLogged()
    this.running.delete(test)
  }

  /** `test` is null for a failure that belongs to no test, such as an import that throws. */
  fail(test, error) {
    if (this.bailed) return
    const failure = { test, reason: describe(error) }
    this.failures.push(failure)
    // A fresh process is ended at its first failure.
    if (this.job.bail) send('failed', { ...failure, ...(this.job.fresh && this.describeReads()) })
  }

  hit(probe) {
    if (this.running.size === 0) this.outside.add(probe)
    for (const test of this.running) test.probes.add(probe)
  }

  noteRead(path) {
    reads.note(path)
  }

  usesBuiltin(name) {
    if (!PURE_BUILTIN.test(name)) this.uses.add('files')
  }

  /** One that was not loaded anew may hold state from an earlier run. */
  usesPackage(reloaded = false) {
    this.uses.add('files').add(reloaded ? 'reloaded' : 'packages')
  }

  report(retires = false) {
    // Node would write it on exit, but most of these processes are killed.
    if (this.job.record && this.job.fresh) flushCompileCache?.()
    if (this.job.record) this.#takeLogged()
    send('done', {
      tests: [...this.tests].map((test) => [test.name, test.seconds ?? 0, [...test.probes]]),
      outside: [...this.outside],
      failures: this.failures,
      uses: [...this.uses],
      loaded: [...this.loaded],
      called: this.job.record ? [...this.called] : [],
      doubt: this.doubt,
      environment: this.environment ?? '',
      retires,
      awaited: this.awaited,
      ...this.describeReads(),
    })
  }

  describeReads() {
    if (this.job.fresh) reads.noteModules()
    return { reads: reads.describe(this.reads, this.job.record), shared: reads.describe(reads.shared, this.job.record) }
  }

  #takeLogged() {
    for (const probe of probes.takeLogged()) this.hit(probe)
    probes.forget()
  }
}

/** Turn a thrown value into a short message with no colours. */
function describe(error) {
  try {
    return stripVTControlCharacters(String(error?.message ?? error)).slice(0, 500)
  } catch {
    return 'a value that cannot be shown was thrown'
  }
}

probes.onHit = (probe) => Trial.current?.hit(probe)
probes.onLoad = (id) => Trial.current?.loaded.add(id)
probes.onCall = (mark) => Trial.current?.called.add(mark)
probes.onRunaway = () => {
  if (!Trial.current.bailed) send('runaway', Trial.current.describeReads())
  Trial.current.runaway = true
  throw new Error('this loop never ends')
}

const { listen } = Server.prototype
Server.prototype.listen = function (address, ...rest) {
  if (Number(address?.port ?? address) > 0) Trial.current?.uses.add('port')
  reads.noteServer(this)
  return listen.call(this, address, ...rest)
}

module.exports = { Trial }
