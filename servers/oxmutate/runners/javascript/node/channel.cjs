// Lines of JSON to and from oxmutate, over named pipes. Blocking, so that waiting keeps no event loop alive.
'use strict'

const { openSync, readSync, writeSync } = require('node:fs')

// Tests and mutants may replace any global.
const { parse, stringify } = JSON
const { alloc, concat, from } = Buffer

let jobs, events

exports.receive = () => {
  jobs ??= openSync(`${__dirname}/jobs`, 'r')
  const chunks = []
  for (;;) {
    const chunk = alloc(4096)
    const size = readSync(jobs, chunk)
    if (size === 0) process.kill(process.pid, 'SIGKILL')
    chunks.push(chunk.subarray(0, size))
    if (chunk[size - 1] === 10) return parse(concat(chunks).toString())
  }
}

exports.send = (event, fields) => {
  events ??= openSync(`${__dirname}/events`, 'w')
  const line = from(`${stringify({ event, ...fields })}\n`)
  for (let sent = 0; sent < line.length; ) sent += writeSync(events, line, sent)
}
