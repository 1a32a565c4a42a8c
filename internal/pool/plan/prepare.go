package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

var partTitles = map[render.Part]string{
	render.Kernel: "kernel modules and forwarding", render.Trust: "the trusted CAs", render.Containerd: "containerd",
	render.Kubelet: "the kubelet's service", render.Keepalived: "keepalived",
}

func configure(m *machine, part render.Part) Step {
	step := m.step(Configure, "configure %s", partTitles[part])
	step.Part = part
	return step
}

// prepare gives hosts what they need before kubeadm runs, and keeps it so afterwards. Those that are
// in use and have their turn later get only what disturbs nothing.
func (p *planner) prepare(machines []*machine, later ...*machine) {
	var steps []Step
	for _, m := range machines {
		if slices.Contains(later, m) {
			steps = append(steps, p.fetch(m)...)
		} else {
			steps = slices.Concat(steps, p.takeOver(m), p.preparation(m), p.loadImages(m))
		}
	}
	p.stage(steps...)
}

// fetch does what may be slow or fail for want of a network, before any machine is out of use.
func (p *planner) fetch(m *machine) (steps []Step) {
	if !m.host.Runs(facts.Containerd) {
		steps = append(steps, start(m))
	}
	steps = append(steps, p.loadImages(m)...)
	if len(p.lacking(m)) > 0 || m.Master() && !p.offer.Bundled {
		steps = append(steps, m.step(Fetch, "fetch what it will need"))
	}
	return steps
}

func (p *planner) loadImages(m *machine) []Step {
	images := p.missingImages(m)
	if len(images) == 0 {
		return nil
	}
	step := m.step(LoadImages, "load %s", count(len(images), "image"))
	step.Images = images
	return []Step{step}
}

func (p *planner) preparation(m *machine) (steps []Step) {
	stale := func(part render.Part) bool { return !p.Pool.InForce(part, m.Node, m.host) }
	if stale(render.Kernel) {
		steps = append(steps, configure(m, render.Kernel))
	}
	if stale(render.Trust) {
		steps = append(steps, configure(m, render.Trust))
	}
	// The files may be containerd's drop-ins or certificates, which it reads when it starts.
	files := p.changedFiles(m)
	if len(files) > 0 {
		step := m.step(PutFiles, "update the files %s", strings.Join(files, ", "))
		step.Paths = files
		steps = append(steps, step)
	}
	installs := p.installs(m)
	steps = append(steps, installs...)
	if p.Pool.RunsKeepalived(m.Node) && p.Pool.KeepalivedIsPackaged() && slices.Contains(m.host.Missing, facts.Keepalived) {
		if p.offer.Bundled {
			p.refuse(m.Name, "it lacks keepalived, and a bundle has no packages; install the package, or set keepalived.image and bundle again")
		}
		steps = append(steps, m.step(InstallKeepalived, "install the keepalived package"))
	}
	if stale(render.Containerd) || stale(render.Trust) || len(installs) > 0 || slices.ContainsFunc(files, render.IsReadByContainerd) {
		steps = append(steps, configure(m, render.Containerd))
	} else if !m.host.Runs(facts.Containerd) {
		steps = append(steps, configure(m, render.Containerd))
		steps[len(steps)-1].Title = "start containerd"
	}
	if stale(render.Kubelet) {
		steps = append(steps, configure(m, render.Kubelet))
	}
	if lack := p.offer.Lacks[m.Arch]; lack != "" && (len(installs) > 0 || p.berthImage != "") {
		p.refuse(m.Name, "%s", lack)
	}
	return steps
}

// changedFiles returns the paths of the pool file's files that are to be written, or taken away.
func (p *planner) changedFiles(m *machine) []string {
	wanted, has := p.Pool.HostFileStates(m.Node), m.host.Files
	all := maps.Clone(wanted)
	maps.Copy(all, has)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(path string) bool {
		state, isWanted := wanted[path]
		return isWanted && has[path] == state
	})
}

func (p *planner) lacking(m *machine) []supply.Component {
	return slices.DeleteFunc(slices.Clone(supply.Components), func(c supply.Component) bool {
		return m.host.Installed[c] == c.In(m.Versions) && (c != supply.Kubernetes || m.PauseTag != "")
	})
}

func (p *planner) installs(m *machine) (steps []Step) {
	for _, c := range p.lacking(m) {
		wanted := c.In(m.Versions)
		if has := c.In(p.offer.Versions); p.offer.Bundled && has != wanted {
			p.refuse(m.Name, "it needs %s %s, and the bundle has %s; set versions.%[1]s and bundle again", c, wanted, has)
		}
		step := m.step(Install, "install %s %s", c, wanted)
		step.Component = c
		steps = append(steps, step)
	}
	return steps
}

func (p *planner) missingImages(m *machine) (images []string) {
	for _, image := range p.offer.Images[m.Arch] {
		if (m.Master() || !image.MastersOnly) && !slices.Contains(m.host.Images, image.Name) {
			images = append(images, image.Name)
		}
	}
	return images
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
