// Preloaded into `node --test`: notes each file that it would start a process for, and runs none.
'use strict'

const { ChildProcess } = require('node:child_process')
const { appendFileSync } = require('node:fs')

const { spawn } = ChildProcess.prototype
ChildProcess.prototype.spawn = function (options) {
  appendFileSync(process.env.OX_LIST, `${JSON.stringify(options.args.at(-1))}\n`)
  return spawn.call(this, { ...options, file: '/bin/sh', args: ['sh', '-c', ':'] })
}
