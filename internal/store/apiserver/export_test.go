package apiserver

// WithHistoryBytes lets a test reach the bound on history with few writes.
func (o Options) WithHistoryBytes(bytes int64) Options {
	o.historyBytes = bytes
	return o
}
