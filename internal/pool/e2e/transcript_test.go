package e2e

import (
	"bytes"
	"strings"
	"sync"
	"time"
)

const timeOfDay = "15:04:05.0"

// timedLines puts the time before each line, to show where a command has waited and to match the hosts' logs.
type timedLines struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (l *timedLines) Write(output []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for line := range bytes.Lines(output) {
		if text := l.text.String(); text == "" || strings.HasSuffix(text, "\n") {
			l.text.WriteString(time.Now().Format(timeOfDay) + " ")
		}
		l.text.Write(line)
	}
	return len(output), nil
}

func (l *timedLines) String() string { return l.text.String() }
