// Package crashtest has only tests. Scripted agents run Workflows through the
// real ingot program while it is killed, its disk fills, or a rack calls at once,
// and all that it prints and stores is searched for secrets.
package crashtest
