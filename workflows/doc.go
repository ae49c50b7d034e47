// Package workflows is the admin machine's half of the workflow engine. It
// renders Templates into Workflows, hands their actions to agents over TLS, and
// stores each result in the Workflow before it acknowledges it.
//
// The other half, which runs on the machine, is package agent.
package workflows
