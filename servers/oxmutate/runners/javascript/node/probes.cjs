// What instrumented sources call. Any process may load it: a test's own, or one that a test starts.
'use strict'

const { appendFileSync, readFileSync, rmSync } = require('node:fs')

const LOG = `${__dirname}/hits`

const probes = {
  /** Hears of each probe's first hit since `forget`. A process that runs no job leaves a note on disk. */
  onHit: (probe) => appendFileSync(LOG, `${probe}\n`),
  onLoad() {},
  onRunaway() {},
}

let seen = []

probes.hit = (probe) => {
  if (seen[probe] !== true) {
    seen[probe] = true
    probes.onHit(probe)
  }
  return true
}

probes.forget = () => {
  seen = []
}

/** The probes that other processes have hit since the last call. */
probes.takeLogged = () => {
  try {
    const logged = readFileSync(LOG, 'utf8')
    rmSync(LOG)
    return logged.split('\n').filter(Boolean).map(Number)
  } catch {
    return []
  }
}

const STRIDE = 2 ** 16
const RUNAWAY_TURNS = 2 ** 22
const loops = new Map()

/**
 * A loop calls this every STRIDE turns, with its counters' distances from their bounds.
 * One that keeps getting closer is left to the clock, however long it is.
 */
probes.turned = (loop, turns, ...gaps) => {
  if (turns === STRIDE || !loops.has(loop)) loops.set(loop, { closest: gaps, since: turns })
  const { closest, since } = loops.get(loop)
  if (gaps.some((gap, index) => !(gap >= closest[index]))) {
    loops.set(loop, { closest: gaps.map((gap, index) => Math.min(gap, closest[index])), since: turns })
  } else if (turns - since >= RUNAWAY_TURNS) {
    probes.onRunaway()
  }
}

/** NaN, which never counts as endless, unless both are numbers. */
probes.gap = (low, high) => (typeof low === 'number' && typeof high === 'number' ? high - low : NaN)

if (!globalThis.__oxmutate__) Object.defineProperty(globalThis, '__oxmutate__', { value: probes })

module.exports = globalThis.__oxmutate__
