// Package wake decides when an object is reconciled: now, at a deadline, or when there is time to spare.
package wake

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	deadlinePriority = 100
	// An error is retried within longestRetry. The default of 1,000 s would outlast most deadlines.
	firstRetry, longestRetry = 5 * time.Millisecond, 5 * time.Second
)

// Queue is a controller's work queue, which can be filled before the controller starts.
type Queue struct {
	work   priorityqueue.PriorityQueue[reconcile.Request]
	alarms *Alarms[types.NamespacedName]
	soon   time.Duration
	// pending has the keys of the calls of Soon that are still to be passed on.
	pending sync.Map
}

// NewQueue returns the queue for the controller of this name. Soon is how long changes are gathered, to be
// handled as one.
func NewQueue(name string, clock clock.WithDelayedExecution, soon time.Duration) *Queue {
	q := &Queue{soon: soon, work: priorityqueue.New(name, func(options *priorityqueue.Opts[reconcile.Request]) {
		options.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, longestRetry)
	})}
	q.alarms = NewAlarms(clock, func(key types.NamespacedName) { q.add(key, priorityqueue.AddOpts{Priority: new(deadlinePriority)}) })
	return q
}

// Options makes a controller draw from the queue.
func (q *Queue) Options() controller.Options {
	return controller.Options{
		NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
			return q.work
		},
	}
}

// Now has an object reconciled in its turn.
func (q *Queue) Now(key types.NamespacedName) { q.add(key, priorityqueue.AddOpts{}) }

// Soon has an object reconciled in a moment, once for all the calls until then.
func (q *Queue) Soon(key types.NamespacedName) {
	// A busy queue calls this many times for each job, and each call of the work queue wakes a goroutine.
	if _, pending := q.pending.LoadOrStore(key, nil); !pending {
		time.AfterFunc(q.soon, func() {
			q.pending.Delete(key)
			q.Now(key)
		})
	}
}

// At has an object reconciled at a time, ahead of any backlog, in place of the time set before. A zero time
// sets none. Unlike a result's RequeueAfter, it holds when the reconcile then fails.
func (q *Queue) At(key types.NamespacedName, at time.Time) { q.alarms.Set(key, at) }

func (q *Queue) add(key types.NamespacedName, options priorityqueue.AddOpts) {
	q.work.AddWithOpts(options, reconcile.Request{NamespacedName: key})
}

// Alarms keeps at most one alarm for each key.
type Alarms[Key comparable] struct {
	clock clock.WithDelayedExecution
	ring  func(Key)

	mu  sync.Mutex
	set map[Key]*alarm
}

type alarm struct {
	at    time.Time
	timer clock.Timer
}

// NewAlarms returns alarms that each call ring in a goroutine of their own.
func NewAlarms[Key comparable](clock clock.WithDelayedExecution, ring func(Key)) *Alarms[Key] {
	return &Alarms[Key]{clock: clock, ring: ring, set: map[Key]*alarm{}}
}

// Set replaces the key's alarm. A zero time removes it.
func (a *Alarms[Key]) Set(key Key, at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if old := a.set[key]; old != nil {
		if old.at.Equal(at) {
			return
		}
		old.timer.Stop()
		delete(a.set, key)
	}
	if at.IsZero() {
		return
	}
	wait := at.Sub(a.clock.Now())
	if wait <= 0 {
		go a.ring(key)
		return
	}
	next := &alarm{at: at}
	a.set[key] = next
	// A fake clock calls the function with its own lock held.
	next.timer = a.clock.AfterFunc(wait, func() { go a.fire(key, next) })
}

func (a *Alarms[Key]) fire(key Key, rung *alarm) {
	a.mu.Lock()
	if a.set[key] == rung {
		delete(a.set, key)
	}
	a.mu.Unlock()
	a.ring(key)
}
