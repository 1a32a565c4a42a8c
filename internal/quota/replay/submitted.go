package replay

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/berth-dev/berth/internal/text/spreadsheet"
)

// submittedTimes collects the column "submitted". Whether 3/4/2026 is in March shows only from the other rows.
type submittedTimes struct {
	// monthFirst and dayFirst have each row in seconds, by the two ways to read a date. Each ends at the first row that
	// cannot be read in its way.
	monthFirst, dayFirst []int64
	rows                 int
	dates                bool
	// dayNumbers counts the rows that could be dates as a spreadsheet stores them. withFraction is set if one has a time of day.
	dayNumbers   int
	withFraction bool
}

// The days that a spreadsheet counts for the starts of the years 2000 and 2100.
const firstDayNumber, lastDayNumber = 36526, 73051

func (s *submittedTimes) add(cell string, numbers spreadsheet.Numbers) error {
	isDate := spreadsheet.IsTime(cell)
	if s.rows == 0 {
		s.dates = isDate
	}
	var monthFirst, dayFirst time.Time
	if s.dates {
		var err error
		if monthFirst, dayFirst, err = spreadsheet.ParseTime(cell); err != nil {
			return fmt.Errorf("%w, as the column has dates", err)
		}
	} else {
		seconds, err := numbers.Seconds(cell)
		switch {
		case isDate:
			return errors.New("it is a date, and the first row has none")
		case err != nil:
			return fmt.Errorf("%w, or a time such as 2026-03-31 14:30:00", err)
		case seconds > 1e11:
			return errors.New("it is too large for seconds")
		}
		if seconds >= firstDayNumber && seconds < lastDayNumber && strings.Trim(cell, "0123456789.,") == "" {
			s.dayNumbers, s.withFraction = s.dayNumbers+1, s.withFraction || seconds != math.Trunc(seconds)
		}
		monthFirst = time.Unix(int64(math.Round(seconds)), 0)
		dayFirst = monthFirst
	}
	if len(s.monthFirst) == s.rows && !monthFirst.IsZero() {
		s.monthFirst = append(s.monthFirst, monthFirst.Unix())
	}
	if len(s.dayFirst) == s.rows && !dayFirst.IsZero() {
		s.dayFirst = append(s.dayFirst, dayFirst.Unix())
	}
	if s.rows++; max(len(s.monthFirst), len(s.dayFirst)) < s.rows {
		return errors.New("its day and month are in another order than in an earlier row")
	}
	return nil
}

// setIn gives each job its time after the first.
func (s *submittedTimes) setIn(jobs []Job) error {
	if s.dayNumbers == s.rows && s.withFraction {
		return fmt.Errorf("line %d: submitted could be seconds or a spreadsheet's count of days; format the column as dates, or write seconds with an s",
			jobs[0].Line)
	}
	times := s.monthFirst
	if len(times) < s.rows {
		times = s.dayFirst
	}
	first := slices.Min(times)
	for i, at := range times {
		if len(s.dayFirst) == s.rows && at-times[0] != s.dayFirst[i]-s.dayFirst[0] {
			return fmt.Errorf("line %d: submitted could have the day or the month first, and no row shows which; write dates as 2026-03-31", jobs[i].Line)
		}
		if at-first > longestTime {
			return fmt.Errorf("line %d: submitted is more than ten years after the first job, on line %d", jobs[i].Line, jobs[slices.Index(times, first)].Line)
		}
		jobs[i].Submitted = at - first
	}
	return nil
}
