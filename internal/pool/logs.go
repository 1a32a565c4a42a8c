package pool

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/support"
)

// LogsOptions are for Logs.
type LogsOptions struct {
	Observer Observer
	DryRun   bool
	// Parallel is how many hosts are collected from at once, and HostLimit how long each may take.
	Parallel  int
	HostLimit time.Duration

	Output string
	Limits support.Limits
	Now    time.Time
}

// Collected is empty after a dry run.
type Collected struct {
	support.Written
	Hosts []support.Outcome
}

// Logs writes an archive for whoever is to find a fault. It takes no lock, changes nothing, and works on
// a pool in any state, if one host answers.
func (p *Pool) Logs(ctx context.Context, options LogsOptions) (Collected, error) {
	c := &collection{Pool: p, LogsOptions: options, masker: support.NewMasker(p.valuesToMask()...)}
	var err error
	if c.archive, err = support.Create(options.Output, options.Now, c.masker); err != nil {
		return Collected{}, err
	}
	defer c.archive.Discard()
	if c.seen, err = p.Look(ctx); err != nil {
		return Collected{}, err
	}
	c.machines = slices.Concat(p.spec().Machines, cmp.Or(c.seen.Cluster, &facts.Cluster{}).Departed(p.spec().Machines))
	c.via = c.reader()
	options.Observer.Show(c.plan())
	if options.DryRun {
		return Collected{}, nil
	}
	return c.collect(ctx)
}

// valuesToMask leaves out the names of users, such as root, unless one is a password too.
func (p *Pool) valuesToMask() [][]byte {
	users, passwords := []string{"root"}, [][]byte(nil)
	for _, m := range p.spec().Machines {
		m.User = "" // so that the Secret's is found
		if target, err := p.file.Target(m); err == nil {
			users, passwords = append(users, target.User), append(passwords, []byte(target.Passphrase), []byte(target.SudoPassword))
		}
	}
	for name, value := range p.spec().Network.Backend {
		if strings.EqualFold(name, "PSK") {
			passwords = append(passwords, []byte(value))
		}
	}
	for _, proxy := range []string{p.spec().Proxy.HTTP, p.spec().Proxy.HTTPS} {
		if parsed, err := url.Parse(proxy); err == nil {
			password, _ := parsed.User.Password()
			passwords = append(passwords, []byte(password))
		}
	}
	// Basic authentication sends the two together in base64, where a short password alone would not be found.
	for _, login := range p.file.RegistryLogins() {
		passwords = append(passwords, []byte(login.Password), []byte(login.Username+":"+login.Password))
	}
	passwords = append(passwords, p.privateFiles()...)
	isUser := func(value []byte) bool { return slices.Contains(users, string(bytes.TrimSpace(value))) }
	return append(slices.DeleteFunc(p.file.SecretValues(), isUser), passwords...)
}

// privateFiles returns the content of the pool's files whose mode keeps other users from reading them.
func (p *Pool) privateFiles() (contents [][]byte) {
	files := slices.Clone(p.spec().Files)
	for _, group := range p.spec().MachineGroups {
		files = append(files, group.Files...)
	}
	for _, file := range files {
		if mode, err := strconv.ParseUint(file.Mode, 8, 32); err != nil || mode&0o004 == 0 {
			contents = append(contents, p.file.Content(file))
		}
	}
	return contents
}

// poolToShare leaves out the text of files, since YAML may fold or indent a secret past the masker's recognition.
func (p *Pool) poolToShare() *berth.Pool {
	shared := p.file.Pool.DeepCopy()
	hideContents := func(files []berth.HostFile) {
		for i := range files {
			if files[i].Content != "" {
				files[i].Content = support.Hidden
			}
		}
	}
	hideContents(shared.Spec.Files)
	for _, group := range shared.Spec.MachineGroups {
		hideContents(group.Files)
	}
	return shared
}

type collection struct {
	*Pool
	LogsOptions
	masker   *support.Masker
	archive  *support.Archive
	seen     *facts.Pool
	machines []berth.Machine
	// via is the master whose API server is asked, if any.
	via string
}

// reader falls back on a master that does not serve, since an API server that is not ready may yet answer.
func (c *collection) reader() string {
	if c.seen.Cluster != nil {
		return c.seen.Cluster.Via
	}
	for _, m := range c.machines {
		if serving := c.seen.Hosts[m.Name].Serving; serving != nil && serving.Quorum {
			return m.Name
		}
	}
	return ""
}

const noAPI = "no control-plane node serves, so there are no Nodes, records, events or states of pods"

func (c *collection) poolStep() plan.Step {
	if c.via == "" {
		return plan.Step{Title: "collect the pool's settings and status"}
	}
	return plan.Step{Title: "collect the pool's settings and status, and through " + c.via + " its Nodes, records, events and system pods"}
}

func hostStep(m berth.Machine) plan.Step {
	return plan.Step{Machine: m.Name, Title: "collect facts, configuration, journals and system pods' logs"}
}

func (c *collection) writeStep() plan.Step {
	return plan.Step{Title: "write " + c.Output + ", with secrets masked"}
}

// plan has every host, since one whose facts hang or are damaged may still give the logs that say why.
func (c *collection) plan() *plan.Plan {
	next := &plan.Plan{Stages: [][]plan.Step{{c.poolStep()}, {c.writeStep()}}}
	for _, m := range c.machines {
		next.Stages[0] = append(next.Stages[0], hostStep(m))
		if why := c.seen.Hosts[m.Name].Unreachable; why != "" {
			next.Warnings = append(next.Warnings, plan.Remark{Machine: m.Name, Text: "it gave no facts, and is tried once more: " + c.masker.MaskString(why)})
		}
	}
	if c.via == "" {
		next.Warnings = append(next.Warnings, plan.Remark{Text: noAPI})
	}
	return next
}

func (c *collection) collect(ctx context.Context) (result Collected, err error) {
	result.Hosts = make([]support.Outcome, len(c.machines))
	// Only an archive that cannot be written ends the others' work.
	lanes, working := errgroup.WithContext(ctx)
	turns := make(chan struct{}, c.Parallel)
	lanes.Go(func() error {
		c.Observer.Begin(c.poolStep())
		err := c.archive.Add("", c.poolItems(working)...)
		c.Observer.End(c.poolStep(), cmp.Or(err, context.Cause(working)))
		return err
	})
	for i, m := range c.machines {
		turns <- struct{}{}
		if working.Err() != nil {
			break
		}
		lanes.Go(func() (err error) {
			defer func() { <-turns }()
			result.Hosts[i], err = c.fromHost(working, m)
			return err
		})
	}
	if err := cmp.Or(lanes.Wait(), context.Cause(ctx)); err != nil {
		return Collected{}, fmt.Errorf("no archive was written: %w", err)
	}
	if !slices.ContainsFunc(result.Hosts, func(o support.Outcome) bool { return o.Answered }) {
		failures := []error{errors.New("no archive was written, since no host answered")}
		for _, host := range result.Hosts {
			failures = append(failures, errors.New(host.String()))
		}
		return Collected{}, errors.Join(failures...)
	}
	c.Observer.Begin(c.writeStep())
	result.Written, err = c.archive.Finish(support.Summary{Pool: c.file.Pool.Name, Limits: c.Limits, Hosts: result.Hosts})
	c.Observer.End(c.writeStep(), err)
	return result, err
}

// fromHost returns an error only of the archive.
func (c *collection) fromHost(ctx context.Context, m berth.Machine) (outcome support.Outcome, err error) {
	ctx, cancel := c.ssh.WithLimit(ctx, c.HostLimit)
	defer cancel()
	c.Observer.Begin(hostStep(m))
	folder, known := "hosts/"+m.Name, c.seen.Hosts[m.Name]
	outcome = support.Outcome{Machine: m.Name, Answered: known.Unreachable == ""}

	link, trouble := c.linkTo(m)
	if trouble == nil {
		var items []support.Item
		for items, trouble = range support.Collect(ctx, link.host, c.Limits) {
			outcome.Answered = outcome.Answered || trouble == nil
			if err = c.archive.Add(folder, items...); err != nil {
				break
			}
		}
	}
	if trouble != nil {
		outcome.Trouble = c.masker.MaskString(trouble.Error())
	}
	if known.Unreachable == "" {
		err = cmp.Or(err, c.archive.Add(folder, support.JSON("facts.json", known)))
	} else if outcome.Answered {
		err = cmp.Or(err, c.archive.Add(folder, support.Item{Name: "facts.json", Note: known.Unreachable}))
	}
	c.Observer.End(hostStep(m), cmp.Or(err, trouble))
	return outcome, err
}

func (c *collection) poolItems(ctx context.Context) []support.Item {
	items := c.clusterItems(ctx)
	if text, err := poolfile.Marshal(c.poolToShare()); err != nil {
		items = append(items, support.Item{Name: "pool.yaml", Note: err.Error()})
	} else {
		items = append(items, support.Item{Name: "pool.yaml", Text: text})
	}
	return append(items, support.JSON("status.json", c.statusOf(c.seen)))
}

func (c *collection) clusterItems(ctx context.Context) []support.Item {
	if c.via == "" {
		return []support.Item{{Name: "cluster", Note: noAPI}}
	}
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	master := c.link(c.via).master
	nodes, nodesErr := master.NodesToShare(ctx)
	records, recordsErr := master.RecordsToShare(ctx)
	pods, podsErr := master.PodStates(ctx, support.Namespaces)
	events, eventsErr := master.Events(ctx, support.Namespaces, c.Now.Add(c.seen.Hosts[c.via].Skew).Add(-c.Limits.Since))
	return []support.Item{
		support.List("cluster/nodes.json", nodes, nodesErr, c.Limits), support.List("cluster/records.json", records, recordsErr, c.Limits),
		support.List("cluster/pods.json", pods, podsErr, c.Limits), support.List("cluster/events.json", events, eventsErr, c.Limits),
	}
}
