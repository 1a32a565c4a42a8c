// Package manager starts the parts that are built on the engine, in the right order, and routes admission requests to
// them. Each part registers its watches, work queues and webhooks in its constructor.
//
// A leader starts in three stages:
//
//  1. Every watch but that of pods lists its objects.
//  2. Pods are listed and priced. They come last, since the settings say how much of a pod to keep.
//  3. The engine starts to release pods, and the webhooks answer.
package manager

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/watch"
	"github.com/berth-dev/berth/internal/quota/worker"
)

// A Stage is a point in a leader's start.
type Stage int

// The stages at which a part can have something run.
const (
	// BeforePods is the start of stage 2.
	BeforePods Stage = iota
	// BeforeReady is the end of stage 2.
	BeforeReady
	// Ready is the start of stage 3.
	Ready
	stages
)

// A Manager runs the parts. Make one with New.
type Manager struct {
	watch.Env

	watches  []watch.Watch
	webhooks map[string]admission.HandlerFunc
	// steps run one after another and hold up their stage. loops then start, and run until the end.
	steps, loops [stages][]func(context.Context)
	shutDowns    []func()
	ready        chan struct{}
}

// New returns a manager that has only the engine.
func New(e *engine.Engine, clients watch.Clients) *Manager {
	m := &Manager{Env: watch.Env{Clients: clients, Engine: e}, webhooks: map[string]admission.HandlerFunc{}, ready: make(chan struct{})}
	m.AddWatches(watch.Namespaces)
	addQueue(m, Ready, e.Expiries)
	return m
}

// AddWatches adds watches to stage 1.
func (m *Manager) AddWatches(watches ...watch.Watch) { m.watches = append(m.watches, watches...) }

// AddWebhook has a function answer the admission requests at a path.
func (m *Manager) AddWebhook(path string, handler admission.HandlerFunc) { m.webhooks[path] = handler }

// AddStep has a stage wait for a function.
func (m *Manager) AddStep(stage Stage, step func(context.Context)) {
	m.steps[stage] = append(m.steps[stage], step)
}

// AddLoop has a function run in the background from a stage on, until its context ends.
func (m *Manager) AddLoop(stage Stage, loop func(context.Context)) {
	m.loops[stage] = append(m.loops[stage], loop)
}

// NewQueue returns a work queue whose workers start at a stage.
func NewQueue[T comparable](m *Manager, stage Stage, options worker.Options[T]) *worker.Queue[T] {
	options.Metrics = m.Engine.QueueMetrics
	queue := worker.NewQueue(options)
	addQueue(m, stage, queue)
	return queue
}

func addQueue[T comparable](m *Manager, stage Stage, queue *worker.Queue[T]) {
	m.AddLoop(stage, queue.Run)
	m.shutDowns = append(m.shutDowns, queue.ShutDown)
}

// Run works until the context ends.
func (m *Manager) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	defer m.ShutDown()
	// list starts some watches, and reports whether they all synced before the context ended.
	list := func(watches ...watch.Watch) bool {
		synced := make(chan struct{}, len(watches))
		for _, run := range watches {
			running.Go(func() { run(ctx, m.Env, sync.OnceFunc(func() { synced <- struct{}{} })) })
		}
		for range watches {
			select {
			case <-synced:
			case <-ctx.Done():
			}
		}
		return ctx.Err() == nil
	}
	enter := func(stage Stage) {
		for _, step := range m.steps[stage] {
			step(ctx)
		}
		for _, loop := range m.loops[stage] {
			running.Go(func() { loop(ctx) })
		}
	}

	if !list(m.watches...) {
		return
	}
	enter(BeforePods)
	if !list(watch.Pods) {
		return
	}
	enter(BeforeReady)
	m.Engine.Start()
	close(m.ready)
	enter(Ready)
	<-ctx.Done()
}

// ShutDown stops the engine and the work queues. Run calls it at its end.
func (m *Manager) ShutDown() {
	m.Engine.Stop()
	for _, shutDown := range m.shutDowns {
		shutDown()
	}
}

// Ready is closed once everything has been counted.
func (m *Manager) Ready() <-chan struct{} { return m.ready }

// Admit answers a request to the webhook at a path. Do not call it before Ready.
func (m *Manager) Admit(ctx context.Context, path string, request admission.Request) admission.Response {
	handler := m.webhooks[path]
	if handler == nil {
		return admission.Errored(http.StatusNotFound, fmt.Errorf("there is no webhook at %.64q", path))
	}
	return handler(ctx, request)
}
