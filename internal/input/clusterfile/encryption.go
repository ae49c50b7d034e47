package clusterfile

const (
	// EncryptionFlag names the API server's file of keys for what it stores.
	EncryptionFlag = "encryption-provider-config"
	// EncryptionPath is where a control plane node has the file that Ingot made for its cluster.
	EncryptionPath = "/etc/kubernetes/ingot-encryption.yaml"
)

// BringsEncryption tells whether the user has set up the encryption of Secrets, or its absence, in Ingot's place.
func (c ControlPlane) BringsEncryption() bool {
	_, isGiven := c.APIServerExtraArgs[EncryptionFlag]
	return isGiven
}

func (c *ControlPlane) readAPIServerArgs(args node) {
	c.APIServerExtraArgs = args.apiServerArgs()
	if !c.BringsEncryption() {
		return
	}
	for _, e := range args.entries() {
		if e.key == EncryptionFlag {
			c.EncryptionAt = e.place()
		}
	}
}
