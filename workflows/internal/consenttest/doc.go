// Package consenttest has only tests. They run the real ingot program against
// scripted machines, and hold it to one rule: no disk is erased, and no node
// loses its power, without a consent that names the machine.
//
// A scripted machine has a BMC, drives, the agent's rules for choosing and
// guarding a disk, and an OS that starts or joins a stand-in for Kubernetes.
// All that it loses goes into the site's ledger.
package consenttest
