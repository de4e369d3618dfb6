package wake

import (
	"container/list"
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// moment is how long a status must have been out of date to be worth a write.
	moment = time.Second
	// While writes that move work come closer together than lull, notices come no closer than that.
	lull = 200 * time.Millisecond
	// turnLimit is how long the holder of the turn may take to use it.
	turnLimit = time.Second
)

// Notices paces the writes that only inform, such as "still waiting" and "now running". A short job is over
// before its turn comes, and so never pays for one. They go one at a time, and seldom while work is moving.
// It is about load on the API server, and so keeps real time.
type Notices struct {
	wake func(types.NamespacedName)

	mu sync.Mutex
	// lines has the routine notices, of which a backlog makes thousands, behind the others.
	lines    [2]list.List
	waiting  map[types.NamespacedName]*list.Element
	turn     types.NamespacedName
	lastWork time.Time
	// changed is signalled when the turn is given back, or a line starts.
	changed chan struct{}
}

type notice struct {
	key  types.NamespacedName
	due  time.Time
	line *list.List
}

// NewNotices returns notices that call wake for the object whose turn has come.
func NewNotices(wake func(types.NamespacedName)) *Notices {
	return &Notices{wake: wake, waiting: map[types.NamespacedName]*list.Element{}, changed: make(chan struct{}, 1)}
}

// Turn reports whether the object may write now. If not, it is put in line, and woken when it may.
func (n *Notices) Turn(key types.NamespacedName, routine bool) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.turn == key {
		return true
	}
	line := &n.lines[0]
	if routine {
		line = &n.lines[1]
	}
	if element := n.waiting[key]; element != nil && noticeIn(element).line == line {
		return false
	}
	n.remove(key)
	n.waiting[key] = line.PushBack(&notice{key: key, due: time.Now().Add(moment), line: line})
	if line.Len() == 1 {
		n.signal()
	}
	return false
}

// Done says that the object has nothing left to write. movedWork means that it has just written more than
// a notice.
func (n *Notices) Done(key types.NamespacedName, movedWork bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.remove(key)
	if movedWork {
		n.lastWork = time.Now()
	}
	if n.turn == key {
		n.turn = types.NamespacedName{}
		n.signal()
	}
}

// Start implements manager.Runnable.
func (n *Notices) Start(ctx context.Context) error {
	var lastTurn time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-n.changed:
		case <-time.After(n.advance(&lastTurn)):
		}
	}
}

// advance gives out the next turn if it is time to, and returns how long nothing will need doing.
func (n *Notices) advance(lastTurn *time.Time) time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Now()
	sinceTurn := now.Sub(*lastTurn)
	switch {
	case n.turn != types.NamespacedName{} && sinceTurn < turnLimit:
		return turnLimit - sinceTurn
	case now.Sub(n.lastWork) < lull && sinceTurn < lull:
		return lull - sinceTurn
	}
	n.turn = types.NamespacedName{}
	wait := time.Hour
	for i := range n.lines {
		if front := n.lines[i].Front(); front != nil {
			next := noticeIn(front)
			if wait = min(wait, next.due.Sub(now)); wait <= 0 {
				n.remove(next.key)
				n.turn, *lastTurn = next.key, now
				n.wake(next.key)
				return turnLimit
			}
		}
	}
	return wait
}

func (n *Notices) remove(key types.NamespacedName) {
	if element := n.waiting[key]; element != nil {
		noticeIn(element).line.Remove(element)
		delete(n.waiting, key)
	}
}

func (n *Notices) signal() {
	select {
	case n.changed <- struct{}{}:
	default:
	}
}

func noticeIn(element *list.Element) *notice {
	return element.Value.(*notice) //nolint:forcetypeassert // the lines hold nothing else
}
