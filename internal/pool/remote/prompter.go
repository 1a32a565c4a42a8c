package remote

import (
	"sync"
	"sync/atomic"
)

// A Prompter asks the person at the terminal. A Client asks one question at a time.
type Prompter interface {
	Confirm(question string) (bool, error)
	Secret(question string) (string, error)
}

type serialPrompter struct {
	mu       sync.Mutex
	asking   atomic.Bool
	prompter Prompter
}

func (p *serialPrompter) Confirm(question string) (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asking.Store(true)
	defer p.asking.Store(false)
	return p.prompter.Confirm(question)
}

func (p *serialPrompter) Secret(question string) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asking.Store(true)
	defer p.asking.Store(false)
	return p.prompter.Secret(question)
}
