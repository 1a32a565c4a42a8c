package spreadsheet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/berth-dev/berth/internal/text/spreadsheet"
)

func TestSeconds(t *testing.T) {
	for cell, want := range map[string]float64{
		"0": 0, "90": 90, "1.5": 1.5, "1,5": 1.5, "1.2E+03": 1200, "1,234,567": 1234567, "1.234.567,5": 1234567.5, "1 234": 1234, "1'234": 1234,
		"90m": 5400, "1h30m": 5400, "1H 30M": 5400, "1.5h": 5400, "1,5 hours": 5400, "2 days, 1 hr": 176400, "1w": 604800, "500ms": 0.5,
		"1:30:00": 5400, "36:00:00": 129600, "1-02:00:00": 93600, "1 day, 2:00:00": 93600,
	} {
		for _, numbers := range []spreadsheet.Numbers{{}, {DecimalComma: true}} {
			if got, err := numbers.Seconds(cell); err != nil || got != want {
				t.Errorf("%q with %+v: got %v and %v, want %v", cell, numbers, got, err, want)
			}
		}
	}
	for cell, want := range map[string]float64{"1,234": 1234, "1.234": 1.234} {
		if got, err := (spreadsheet.Numbers{}).Seconds(cell); err != nil || got != want {
			t.Errorf("%q between commas: got %v and %v, want %v", cell, got, err, want)
		}
	}
}

func TestWhatIsNoDuration(t *testing.T) {
	const none, mark = "it must be seconds", "decimals or for thousands"
	for cell, want := range map[string]string{
		"": none, "-5": none, "NaN": none, "inf": none, "0x10": none, "1e999": none, "3 months": none, "1h30": none, "1:60:00": none,
		"1:30": "write all three", "1,234": mark, "1.234": mark,
	} {
		if got, err := (spreadsheet.Numbers{DecimalComma: true}).Seconds(cell); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v and %v, want an error with %q", cell, got, err, want)
		}
	}
}

func TestParseTime(t *testing.T) {
	const march4, april3 = "2026-03-04 14:30:00", "2026-04-03 14:30:00"
	show := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.UTC().Format(time.DateTime)
	}
	for cell, want := range map[string][2]string{
		"2026-03-04 14:30":          {march4, march4},
		"2026-03-04T14:30:00Z":      {march4, march4},
		"2026-03-04T16:30:00+02:00": {march4, march4},
		"2026/3/4 2:30 pm":          {march4, march4},
		"4 Mar 2026 14:30":          {march4, march4},
		"04-MAR-26 14:30:00":        {march4, march4},
		"March 4, 2026, 2:30 PM":    {march4, march4},
		"4.3.2026 14:30":            {"", march4},
		"3/4/26 14:30":              {march4, april3},
		"3/14/2026":                 {"2026-03-14 00:00:00", ""},
		"2026-02-30":                {},
		"2026-03-04 14:30 CET":      {},
	} {
		monthFirst, dayFirst, err := spreadsheet.ParseTime(cell)
		if got := [2]string{show(monthFirst), show(dayFirst)}; got != want || (err != nil) != (want == [2]string{}) || !spreadsheet.IsTime(cell) {
			t.Errorf("%q: got %q and %v, want %q", cell, got, err, want)
		}
	}
	for _, cell := range []string{"1.234.567", "1-02:00:00", "2 days 10 hours"} {
		if spreadsheet.IsTime(cell) {
			t.Errorf("%q is taken for a date", cell)
		}
	}
}
