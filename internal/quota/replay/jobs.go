package replay

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/text/quantity"
	"github.com/berth-dev/berth/internal/text/spreadsheet"
)

// The limits of a file of jobs.
const (
	MaxJobs = 5_000_000
	// longestTime, in seconds, bounds a job's duration, and the time from the first job to the last.
	longestTime = 10 * 366 * 24 * 60 * 60
)

// Jobs is a file of jobs.
type Jobs struct {
	Items []Job
	// Resources has the columns that some quota limits, and Ignored the others.
	Resources []corev1.ResourceName
	Ignored   []string
}

// A Job is one row: a gang of equal pods that can be evicted.
type Job struct {
	Line      int
	Namespace string
	// Submitted counts from the first job. Both are in seconds.
	Submitted, Duration int64
	*size
}

// A size is shared by the jobs that have it.
type size struct {
	pods  int
	price ledger.Price
	// amounts has what all pods together ask of each of Jobs.Resources, in units.
	amounts []float64
}

var required = []string{"namespace", "submitted", "duration", "pods"}

type jobReader struct {
	table *spreadsheet.Table
	jobs  Jobs
	// columns has the index of each required column, and then that of each resource.
	columns    []int
	namespaces map[string]string
	sizes      map[string]*size
	submitted  submittedTimes
}

// ReadJobs reads a table of jobs. It takes a column for a resource if that passes a test.
func ReadJobs(file io.Reader, limited func(corev1.ResourceName) bool) (*Jobs, error) {
	table, err := spreadsheet.Open(file, required...)
	if err != nil {
		return nil, err
	}
	r := &jobReader{table: table, namespaces: map[string]string{}, sizes: map[string]*size{}}
	if err := r.findColumns(limited); err != nil {
		return nil, err
	}
	for {
		cells, line, err := table.Next()
		switch {
		case errors.Is(err, io.EOF) && len(r.jobs.Items) == 0:
			return nil, errors.New("it has no jobs below its header")
		case errors.Is(err, io.EOF):
			return &r.jobs, r.submitted.setIn(r.jobs.Items)
		case err != nil:
			return nil, err
		case len(r.jobs.Items) == MaxJobs:
			return nil, fmt.Errorf("it has more than %d jobs", MaxJobs)
		}
		if err := r.add(cells, line); err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func (r *jobReader) findColumns(limited func(corev1.ResourceName) bool) error {
	for _, name := range required {
		r.columns = append(r.columns, slices.Index(r.table.Columns, name))
	}
	for i, name := range r.table.Columns {
		resource := corev1.ResourceName(strings.TrimPrefix(name, corev1.DefaultResourceRequestsPrefix))
		if written := corev1.ResourceName(strings.TrimPrefix(r.table.Written[i], corev1.DefaultResourceRequestsPrefix)); limited(written) {
			resource = written // as hugepages-2Mi
		}
		switch {
		case name == "" || slices.Contains(required, name):
		case !limited(resource):
			r.jobs.Ignored = append(r.jobs.Ignored, name)
		case slices.Contains(r.jobs.Resources, resource):
			return fmt.Errorf("the header has two columns for %s", resource)
		default:
			r.jobs.Resources, r.columns = append(r.jobs.Resources, resource), append(r.columns, i)
		}
	}
	return nil
}

// mistake names a cell that cannot be read.
func (r *jobReader) mistake(cells []string, column int, err error) error {
	if cells[column] == "" {
		return fmt.Errorf("%s is empty", r.table.Columns[column])
	}
	return fmt.Errorf("%s is %s: %w", r.table.Columns[column], spreadsheet.Quote(cells[column]), err)
}

func (r *jobReader) add(cells []string, line int) (err error) {
	job := Job{Line: line}
	namespace, submitted, duration := r.columns[0], r.columns[1], r.columns[2]
	if job.Namespace, err = r.namespace(cells[namespace]); err != nil {
		return r.mistake(cells, namespace, err)
	}
	if err := r.submitted.add(cells[submitted], r.table.Numbers); err != nil {
		return r.mistake(cells, submitted, err)
	}
	seconds, err := r.table.Numbers.Seconds(cells[duration])
	if err == nil && seconds > longestTime {
		err = errors.New("it must be at most ten years")
	}
	if err != nil {
		return r.mistake(cells, duration, err)
	}
	job.Duration = int64(math.Round(seconds))
	if job.size, err = r.size(cells); err != nil {
		return err
	}
	r.jobs.Items = append(r.jobs.Items, job)
	return nil
}

func (r *jobReader) namespace(cell string) (string, error) {
	if _, known := r.namespaces[cell]; !known {
		name := strings.Clone(strings.ToLower(cell))
		if err := checkNamespace(name); err != nil {
			return "", err
		}
		if cell != name && slices.Contains([]string{"total", "totals", "sum"}, name) {
			return "", errors.New("remove this row if it has totals, or else write the name in lower case")
		}
		r.namespaces[strings.Clone(cell)] = name
	}
	return r.namespaces[cell], nil
}

func (r *jobReader) size(cells []string) (*size, error) {
	var key strings.Builder
	for _, column := range r.columns[3:] {
		key.WriteString(cells[column] + "\x00")
	}
	if s := r.sizes[key.String()]; s != nil {
		return s, nil
	}
	pods, err := r.table.Numbers.Parse(cells[r.columns[3]])
	if err != nil || pods < 1 || pods > framework.MaxSize || pods != math.Trunc(pods) {
		return nil, r.mistake(cells, r.columns[3], fmt.Errorf("it must be a whole number from 1 to %d", framework.MaxSize))
	}
	s := &size{pods: int(pods)}
	amounts := ledger.Amounts{ledger.Key(corev1.ResourcePods): ledger.Units(1), ledger.PodCount: ledger.Units(1)}
	for i, resource := range r.jobs.Resources {
		column := r.columns[len(required)+i]
		amount, err := r.amount(cells[column])
		if err != nil {
			return nil, r.mistake(cells, column, err)
		}
		for _, key := range keysOf(resource) {
			amounts.Raise(key, amount)
		}
		s.amounts = append(s.amounts, amount.Times(s.pods).Float())
	}
	s.price = ledger.NewPrice(amounts).Times(s.pods)
	r.sizes[key.String()] = s
	return s, nil
}

// amount takes an empty cell for none.
func (r *jobReader) amount(cell string) (ledger.Amount, error) {
	text, err := r.table.Numbers.Plain(cell)
	if err != nil || text == "" {
		return ledger.Amount{}, err
	}
	parsed, err := quantity.Parse(strings.ReplaceAll(text, " ", ""))
	if err != nil || parsed.Sign() < 0 {
		return ledger.Amount{}, errors.New("it must be a quantity from 0 up, such as 2, 500m or 16Gi")
	}
	return charge.Amount(parsed), nil
}
