package history_test

import (
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
	"github.com/proviso-jobs/proviso/internal/history"
)

var (
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	queue = types.NamespacedName{Name: "q"}
)

func finished(version int, phase v1alpha1.Phase, after time.Duration) *v1alpha1.Job {
	name := "job-" + strconv.Itoa(version)
	return &v1alpha1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name, GenerateName: "job-", UID: types.UID(name), ResourceVersion: strconv.Itoa(version)},
		Status:     v1alpha1.JobStatus{Queue: "q", Phase: phase, FinishedAt: metav1.NewMicroTime(epoch.Add(after))},
	}
}

var _ = Describe("A new leader's totals", func() {
	It("add the Jobs that ended after the last saved count, and no others", func() {
		totals := history.NewTotals()
		totals.AddQueue(&v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: "q"}, Status: v1alpha1.QueueStatus{Totals: v1alpha1.Totals{
			Succeeded: 500, CountedThrough: 100, LastFinishedAt: metav1.NewTime(epoch),
		}}})
		totals.Observe(nil, finished(102, "Failed", time.Second))
		totals.Observe(nil, finished(100, "Succeeded", 0))
		totals.Observe(nil, finished(101, "Succeeded", -time.Second))
		edited := finished(103, "Succeeded", -time.Hour)
		totals.Observe(nil, edited)
		totals.Observe(edited, finished(104, "Succeeded", -time.Hour))

		count, _ := totals.Of(queue)
		Expect(count).To(Equal(v1alpha1.Totals{Succeeded: 501, Failed: 1, CountedThrough: 104, LastFinishedAt: metav1.NewTime(epoch.Add(time.Second))}))
	})
})

var _ = Describe("The default retention", func() {
	It("keeps the last 1,000 successes, all failures, and everything for a minute", func() {
		shelves := history.NewShelves()
		for i := range 1003 {
			shelves.Add(finished(i, "Succeeded", time.Duration(i)*time.Second))
			shelves.Add(finished(2000+i, "Failed", 0))
		}
		surplus, next := shelves.Surplus(queue, v1alpha1.Retention{}, epoch.Add(61*time.Second), 100, func(*v1alpha1.Job) bool { return false })
		Expect(surplus).To(HaveExactElements(HaveField("Name", "job-0"), HaveField("Name", "job-1")))
		Expect(next).To(Equal(epoch.Add(62 * time.Second)))
	})

	It("leaves alone a Job that someone named, or gave a TTL", func() {
		named, both, timed := finished(1, "Succeeded", 0), finished(2, "Succeeded", 0), finished(3, "Succeeded", 0)
		named.GenerateName, both.Name, timed.Spec.TTLAfterFinished = "", "mine", "720h"
		Expect([]*v1alpha1.Job{named, both, timed}).NotTo(ContainElement(Satisfy(history.Prunable)))
		Expect(history.Prunable(finished(4, "Succeeded", 0))).To(BeTrue())
	})
})
