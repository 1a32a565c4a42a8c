package controller

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/berth-dev/berth/internal/controller/election"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

func TestANoteKeepsThePricesThatFitInTheLease(t *testing.T) {
	for keys, kept := range map[int]int{8: 8, 200: 0} {
		amounts := ledger.Amounts{}
		for i := range keys {
			amounts[ledger.Key(fmt.Sprint("requests.example.com/widget-", i))] = ledger.Units(1)
		}
		write := contract.InFlightWrite{Entry: "pods", Name: "pod", Price: charge.List(ledger.NewPrice(amounts))}
		note := handOverNote{InFlight: slices.Repeat([]contract.InFlightWrite{write}, maxInFlight)}.text()
		if err := validation.ValidateAnnotationsSize(map[string]string{"note": note}); err != nil {
			t.Fatal(err)
		}
		read := (&replica{}).noteOf(&election.Term{Note: note}).InFlight
		if len(read) != maxInFlight || !slices.Equal(read[0].Price, write.Price[:kept]) {
			t.Errorf("with %d keys, the note is %.200s", keys, note)
		}
	}
}
