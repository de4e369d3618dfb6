package history

import (
	"cmp"
	"math"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/utils/ptr"
	"k8s.io/utils/third_party/forked/golang/btree"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
	"github.com/proviso-jobs/proviso/internal/spawn"
	"github.com/proviso-jobs/proviso/internal/when"
)

// The retention of a queue that states none, and of Jobs in no queue.
const (
	defaultSucceeded = 1000
	defaultMinAge    = time.Minute
)

// Shelves holds the finished Jobs that retention applies to, oldest first. It is safe for concurrent use.
type Shelves struct {
	mu      sync.Mutex
	shelves map[shelf]*btree.BTree[*v1alpha1.Job]
}

type shelf struct {
	queue  types.NamespacedName
	failed bool
}

// NewShelves returns empty shelves.
func NewShelves() *Shelves { return &Shelves{shelves: map[shelf]*btree.BTree[*v1alpha1.Job]{}} }

// Prunable reports whether retention applies to a Job. One that someone named would be created and run again
// by GitOps, and one with a TTL has said how long it wants to be kept.
func Prunable(job *v1alpha1.Job) bool {
	if !job.Status.Phase.Finished() || job.Spec.TTLAfterFinished != "" || job.DeletionTimestamp != nil {
		return false
	}
	if role := spawn.OriginOf(job).Role; role != "" {
		return role != spawn.Run // a Schedule has a history of its own
	}
	return job.GenerateName != "" && strings.HasPrefix(job.Name, generatedStem(job))
}

// generatedStem is what the API server keeps of generateName. A Job may have both that and a name of its own.
func generatedStem(job *v1alpha1.Job) string {
	return job.GenerateName[:min(len(job.GenerateName), names.MaxGeneratedNameLength)]
}

// A duplicate is no dead letter: its work was done by the Job that held the key.
func shelfOf(job *v1alpha1.Job) shelf {
	return shelf{QueueOf(job), job.Status.Phase != v1alpha1.PhaseSucceeded && job.Status.Reason != v1alpha1.ReasonDuplicate}
}

// Add shelves a Prunable Job, which must not be changed afterwards.
func (s *Shelves) Add(job *v1alpha1.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	place := shelfOf(job)
	if s.shelves[place] == nil {
		const degree = 16
		s.shelves[place] = btree.New(degree, func(a, b *v1alpha1.Job) bool {
			return cmp.Or(a.Status.FinishedAt.Compare(b.Status.FinishedAt.Time), cmp.Compare(a.UID, b.UID)) < 0
		})
	}
	s.shelves[place].ReplaceOrInsert(job)
}

// Remove takes a Job off its shelf, unless a later version of it is there.
func (s *Shelves) Remove(job *v1alpha1.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	place := shelfOf(job)
	if jobs := s.shelves[place]; jobs != nil {
		if shelved, _ := jobs.Get(job); shelved != nil && v1alpha1.Version(shelved) <= v1alpha1.Version(job) {
			jobs.Delete(job)
		}
		if jobs.Len() == 0 {
			delete(s.shelves, place)
		}
	}
}

// Surplus returns up to limit Jobs that a queue should not keep any longer, oldest first; and when the next
// will be old enough, or zero. It passes over those that are needed.
func (s *Shelves) Surplus(
	queue types.NamespacedName, policy v1alpha1.Retention, now time.Time, limit int, needed func(*v1alpha1.Job) bool,
) (surplus []*v1alpha1.Job, next time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for failed, keep := range map[bool]int32{false: ptr.Deref(policy.Succeeded, defaultSucceeded), true: ptr.Deref(policy.Failed, math.MaxInt32)} {
		jobs := s.shelves[shelf{queue, failed}]
		if jobs == nil {
			continue
		}
		over := jobs.Len() - int(keep)
		jobs.Ascend(func(job *v1alpha1.Job) bool {
			if over--; over < 0 || len(surplus) == limit {
				return false
			}
			if due := job.Status.FinishedAt.Add(policy.MinAge.Or(defaultMinAge)); due.After(now) {
				next = when.Earliest(next, due)
				return false
			}
			if !needed(job) {
				surplus = append(surplus, job)
			}
			return true
		})
	}
	return surplus, next
}
