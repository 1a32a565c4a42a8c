package spreadsheet

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Numbers says how a table writes its numbers.
type Numbers struct {
	// DecimalComma is set if a comma may be the decimal mark, as it often is where something else separates the cells.
	DecimalComma bool
}

var (
	plainNumber = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$`)
	// leadingNumber is the part of a cell in which marks may stand between digits.
	leadingNumber = regexp.MustCompile(`^\d[\d.,' \x{a0}\x{202f}]*\d`)
	groupedBy     = map[string]*regexp.Regexp{
		",": regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`),
		".": regexp.MustCompile(`^[1-9]\d{0,2}(\.\d{3})+(,\d+)?$`),
	}
	groupedBySpace = regexp.MustCompile(`^[1-9]\d{0,2}([' \x{a0}\x{202f}]\d{3})+([.,]\d+)?$`)
	spaces         = strings.NewReplacer("'", "", " ", "", "\u00a0", "", "\u202f", "")
)

// Plain returns a cell with the number at its start written as programs do: with a decimal point, and no marks between thousands.
func (n Numbers) Plain(cell string) (string, error) {
	if !strings.ContainsAny(cell, ".,' \u00a0\u202f") {
		return cell, nil
	}
	number := leadingNumber.FindString(cell)
	rest := cell[len(number):]
	switch marks := strings.Count(number, ",") + strings.Count(number, "."); {
	case groupedBySpace.MatchString(number):
		number = strings.ReplaceAll(spaces.Replace(number), ",", ".")
	case marks == 1 && n.DecimalComma && (groupedBy[","].MatchString(number) || groupedBy["."].MatchString(number)):
		return "", errors.New("its mark could stand for decimals or for thousands; leave it out, or add a digit after the decimals")
	case groupedBy[","].MatchString(number):
		number = strings.ReplaceAll(number, ",", "")
	case marks > 1 && groupedBy["."].MatchString(number):
		number = strings.ReplaceAll(strings.ReplaceAll(number, ".", ""), ",", ".")
	case marks == 1:
		number = strings.ReplaceAll(number, ",", ".")
	}
	return number + rest, nil
}

// Parse reads a number that is not negative.
func (n Numbers) Parse(cell string) (float64, error) {
	if whole, err := strconv.ParseUint(cell, 10, 53); err == nil {
		return float64(whole), nil
	}
	text, err := n.Plain(cell)
	if err != nil {
		return 0, err
	}
	if !plainNumber.MatchString(text) {
		return 0, errNoNumber
	}
	return strconv.ParseFloat(text, 64)
}

var errNoNumber = errors.New("it must be a number from 0 up")

var (
	// clockTime is hours, minutes and seconds, after the days as Slurm and Python write them.
	clockTime = regexp.MustCompile(`^(?:(\d+)(?:-| days?,? ))?(\d+):([0-5]?\d):([0-5]?\d(?:\.\d+)?)$`)
	// durationPart is a number with its unit.
	durationPart = regexp.MustCompile(`^([\d.,]+)\s*([a-z]+)[\s,]*`)
	twoParts     = regexp.MustCompile(`^\d+:\d+$`)
	unitSeconds  = map[string]float64{
		"ms": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600,
		"d": 86400, "day": 86400, "w": 7 * 86400, "week": 7 * 86400,
	}
	errNoDuration = errors.New("it must be seconds from 0 up, or a duration such as 90m, 1h30m, 2 days or 1:30:00")
)

// Seconds reads a duration.
func (n Numbers) Seconds(cell string) (seconds float64, err error) {
	if seconds, err := n.Parse(cell); !errors.Is(err, errNoNumber) {
		return seconds, err
	}
	cell = strings.ToLower(cell)
	if twoParts.MatchString(cell) {
		return 0, errors.New("it could be hours and minutes, or minutes and seconds; write all three, as in 1:30:00")
	}
	if parts := clockTime.FindStringSubmatch(cell); parts != nil {
		for i, unit := range []float64{86400, 3600, 60, 1} {
			number, _ := strconv.ParseFloat(parts[i+1], 64) // only the days can be missing
			seconds += number * unit
		}
		return seconds, nil
	}
	for {
		part := durationPart.FindStringSubmatch(cell)
		if part == nil {
			return 0, errNoDuration
		}
		number, err := n.Parse(part[1])
		unit := unitSeconds[part[2]]
		if unit == 0 {
			unit = unitSeconds[strings.TrimSuffix(part[2], "s")]
		}
		if err != nil || unit == 0 {
			return 0, errNoDuration
		}
		if seconds, cell = seconds+number*unit, cell[len(part[0]):]; cell == "" {
			return seconds, nil
		}
	}
}

var (
	dateAndRest = regexp.MustCompile(`^(\d{1,4})([-/.])(\d{1,2})[-/.](\d{1,4})(?:(?:T|,? +)(.+))?$`)
	timesOfDay  = []string{
		"15:04:05", "15:04:05Z07:00", "15:04", "15:04Z07:00", "15:04:05Z0700", "15:04:05Z07", "15:04:05 Z07:00", "15:04:05 Z0700",
		"15:04:05 UTC", "15:04 UTC", "15:04:05 Z0700 UTC", "3:04:05 PM", "3:04 PM",
	}
)

// namedMonth finds a date such as 31 Mar 2026, 31-Mar-26 or March 31, 2026.
var namedMonth = regexp.MustCompile(`^(?:\d{1,2}[- ]\pL{3,9}[- ]|\pL{3,9} \d{1,2},? )(?:\d{4}|\d{2})\b`)

// inDigits writes a date with the name of its month as 2026-03-31.
func inDigits(cell string) string {
	date := namedMonth.FindString(cell)
	if date == "" {
		return cell
	}
	words := strings.NewReplacer("-", " ", ",", "").Replace(date)
	for _, layout := range []string{"2 Jan 2006", "2 January 2006", "2 Jan 06", "Jan 2 2006", "January 2 2006"} {
		if t, err := time.Parse(layout, words); err == nil {
			return t.Format(time.DateOnly) + cell[len(date):]
		}
	}
	return cell
}

// IsTime reports whether a cell begins with a date.
func IsTime(cell string) bool {
	return strings.ContainsAny(cell, "-/. ") && dateAndRest.MatchString(inDigits(cell))
}

// ParseTime reads a date with or without a time of day, which is in UTC unless it names an offset. A date such as 3/4/2026
// has two readings, so both are returned. One that is no date is zero.
func ParseTime(cell string) (monthFirst, dayFirst time.Time, err error) {
	parts := dateAndRest.FindStringSubmatch(strings.ToUpper(inDigits(cell)))
	if parts == nil {
		return monthFirst, dayFirst, errNoTime
	}
	read := func(year, month, day string) time.Time {
		if len(year) == 2 {
			year = "20" + year
		}
		date := fmt.Sprintf("%s-%s-%s", year, month, day)
		if parts[5] == "" {
			t, _ := time.Parse("2006-1-2", date) // it is zero after an error
			return t
		}
		for _, layout := range timesOfDay {
			if t, err := time.Parse("2006-1-2 "+layout, date+" "+parts[5]); err == nil {
				return t
			}
		}
		return time.Time{}
	}
	switch {
	case len(parts[1]) == 4:
		monthFirst = read(parts[1], parts[3], parts[4])
		dayFirst = monthFirst
	case parts[2] == ".":
		dayFirst = read(parts[4], parts[3], parts[1])
	default:
		monthFirst, dayFirst = read(parts[4], parts[1], parts[3]), read(parts[4], parts[3], parts[1])
	}
	if monthFirst.IsZero() && dayFirst.IsZero() {
		return monthFirst, dayFirst, errNoTime
	}
	return monthFirst, dayFirst, nil
}

var errNoTime = errors.New("it must be a time such as 2026-03-31 14:30:00")
