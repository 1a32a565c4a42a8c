package history

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// The text is spelled out because every later release must read it.
func TestAStoredRecordIsRead(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, `{"time":1800000000,"uses":[{"quota":"all","key":"cpu","namespace":"a","average":1.5,"present":2},`+
		`{"quota":"all","key":"cpu","clusterQuota":"research","average":0.25}]}`)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	want := []ledger.RecentUse{
		{Team: ledger.TeamID{Namespace: "a"}, Quota: "all", Key: "cpu", Average: 1.5, Present: 2},
		{Team: ledger.TeamID{ClusterQuota: "research"}, Quota: "all", Key: "cpu", Average: 0.25},
	}
	for _, data := range [][]byte{packed.Bytes(), newRecord(want, 1800000000).encode()} {
		r, err := decode(data)
		if err != nil || r.Time != 1800000000 || !slices.Equal(r.uses(), want) {
			t.Errorf("read %+v, %v", r, err)
		}
	}
	if r, err := decode(packed.Bytes()[:packed.Len()/2]); err == nil || len(r.Uses) > 0 {
		t.Errorf("half a record was read as %+v, %v", r, err)
	}
}

func TestARecordThatIsTooLargeKeepsTheTeamsThatUsedMost(t *testing.T) {
	const teams = 30_000
	random := rand.New(rand.NewPCG(1, 2))
	var uses []ledger.RecentUse
	for i := range teams {
		team := ledger.TeamID{Namespace: fmt.Sprintf("%x-%x", random.Uint64(), random.Uint64())}
		for _, key := range []ledger.Key{"cpu", "memory"} {
			uses = append(uses, ledger.RecentUse{Team: team, Quota: "all", Key: key, Average: float64(i)})
		}
	}
	data := newRecord(uses, 1).encode()
	r, err := decode(data)
	if err != nil || len(data) > maxBytes || len(r.Uses) != teams {
		t.Fatalf("%d bytes have %d uses: %v", len(data), len(r.Uses), err)
	}
	if i := slices.IndexFunc(r.Uses, func(u use) bool { return u.Average < teams/2 }); i >= 0 {
		t.Errorf("%+v was kept in place of a larger use", r.Uses[i])
	}
}
