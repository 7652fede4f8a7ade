// The project's mocha, which oxmutate links next to these files. From 12 on, its main file is an ES module.
'use strict'

const loaded = require('mocha')

module.exports = loaded.default ?? loaded
