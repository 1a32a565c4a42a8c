package gate

import "github.com/berth-dev/berth/internal/quota/ledger"

func (s *simulation) patchPodMetadata(ledger.ID, []byte) error       { panic("") }
func (s *simulation) evictPod(ledger.ID, ledger.Version, bool) error { panic("") }
