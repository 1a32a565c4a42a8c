package history

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"io"
	"slices"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

const (
	dataKey = "use.json.gz"
	// maxBytes is under the 1 MiB that a ConfigMap can hold, and maxPlainBytes bounds what is unpacked.
	maxBytes, maxPlainBytes = 1000 << 10, 64 << 20
)

// A record is what the ConfigMap holds. The next leader may be another release of Berth, so fields may be added but not changed.
type record struct {
	// Time is in seconds since 1970.
	Time int64 `json:"time"`
	Uses []use `json:"uses"`
}

// A use is a ledger.RecentUse. Its team is either a namespace or a nested cluster quota.
type use struct {
	Quota        string  `json:"quota"`
	Key          string  `json:"key"`
	Namespace    string  `json:"namespace,omitempty"`
	ClusterQuota string  `json:"clusterQuota,omitempty"`
	Average      float32 `json:"average,omitempty"`
	Present      float32 `json:"present,omitempty"`
}

func newRecord(uses []ledger.RecentUse, now int64) record {
	r := record{Time: now}
	for _, u := range uses {
		r.Uses = append(r.Uses, use{u.Quota, string(u.Key), u.Team.Namespace, u.Team.ClusterQuota, float32(u.Average), float32(u.Present)})
	}
	slices.SortFunc(r.Uses, func(a, b use) int {
		return cmp.Or(cmp.Compare(a.Quota, b.Quota), cmp.Compare(a.Key, b.Key), cmp.Compare(b.Average, a.Average),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.ClusterQuota, b.ClusterQuota))
	})
	return r
}

func (r record) uses() (uses []ledger.RecentUse) {
	for _, u := range r.Uses {
		uses = append(uses, ledger.RecentUse{
			Team: ledger.TeamID{Namespace: u.Namespace, ClusterQuota: u.ClusterQuota}, Quota: u.Quota, Key: ledger.Key(u.Key),
			Average: float64(max(u.Average, 0)), Present: float64(max(u.Present, 0)),
		})
	}
	return uses
}

// encode leaves out, if it must, the teams that have used least of each limit. They then count as having used nothing.
func (r record) encode() []byte {
	for {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_ = json.NewEncoder(w).Encode(r) // every record has a JSON form, and a buffer takes any
		_ = w.Close()
		if packed.Len() <= maxBytes {
			return packed.Bytes()
		}
		r.Uses = largerHalves(r.Uses)
	}
}

// largerHalves returns the first half of each limit's uses, which are sorted from the largest.
func largerHalves(uses []use) (kept []use) {
	for len(uses) > 0 {
		end := slices.IndexFunc(uses, func(u use) bool { return u.Quota != uses[0].Quota || u.Key != uses[0].Key })
		if end < 0 {
			end = len(uses)
		}
		kept, uses = append(kept, uses[:end/2]...), uses[end:]
	}
	return kept
}

func decode(data []byte) (record, error) {
	plain, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return record{}, err
	}
	var r record
	if err := json.NewDecoder(io.LimitReader(plain, maxPlainBytes)).Decode(&r); err != nil {
		return record{}, err
	}
	return r, nil
}
