package connlimit

import "time"

// WithPatience shortens the Pool's deadlines.
func (p *Pool) WithPatience(patience time.Duration) *Pool {
	p.requestPatience, p.stallPatience = patience, patience
	return p
}

// Used returns the number of slots that are taken.
func (p *Pool) Used() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}
