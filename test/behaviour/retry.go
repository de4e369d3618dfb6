package behaviour

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
	. "github.com/proviso-jobs/proviso/test/kit"
)

func retrySpecs(w *World) {
	BeforeEach(func() { w.Queue("q", `defaults: {retry: {backoff: {initial: 10ms}}}`) })

	It("run a job that always fails maxAttempts times, and once if that is unset", func() {
		w.Job("five").In("q").With(`retry: {maxAttempts: 5}`).Runs(`note five $PROVISO_ATTEMPT; false`).Create()
		Expect(w.Finished("five")).To(And(Be("Failed", "Error"), HaveField("Used.Failures", int32(5))))
		w.Job("one").In("q").Runs(`note one $PROVISO_ATTEMPT; false`).Create()
		Expect(w.Finished("one")).To(Be("Failed", "Error"))
		Expect(w.Notes()).To(Equal([]string{"five 1", "five 2", "five 3", "five 4", "five 5", "one 1"}))
	})

	It("apply the first rule that matches", func() {
		w.Job("a").In("q").With(`retry: {maxAttempts: 5, rules: [{exitCodes: [2], action: Retry}, {reasons: [Error], action: Fail}]}`).
			Runs(`[ $PROVISO_ATTEMPT = 1 ] && exit 2; exit 7`).Create()
		Expect(w.Finished("a")).To(And(Be("Failed", "Error"), HaveAttempts("q Error", "q Error"), Say("exit code 7", "retry.rules[1] says Fail")))
	})

	It("spend no failure on a snooze", func() {
		w.Job("a").In("q").With(`retry: {rules: [{exitCodes: [75], action: Snooze}]}`).Runs(`[ $PROVISO_ATTEMPT = 3 ] || exit 75`).Create()
		Expect(w.Finished("a")).To(And(HaveSucceeded(), HaveField("Used", v1alpha1.Budgets{Snoozes: 2})))
	})

	It("spend no failure on a rule's move", func() {
		w.Queue("big")
		w.Job("a").In("q").With(`retry: {rules: [{exitCodes: [9], action: Requeue, queue: big}]}`).Runs(`[ $PROVISO_QUEUE = big ] || exit 9`).Create()
		Expect(w.Finished("a")).To(And(HaveAttempts("q Error", "big Succeeded"), HaveField("Used", v1alpha1.Budgets{Moves: 1})))
	})

	const evictable = `trap 'note end; exit 0' TERM; note start; [ $PROVISO_ATTEMPT = 2 ] || work 60; note end`

	It("spend no failure on an eviction, though the process exits 0", func() {
		w.Job("a").In("q").Runs(evictable).Create()
		Eventually(w.Notes).Should(HaveLen(1))
		w.Evict("a")
		Expect(w.Finished("a")).To(And(HaveSucceeded(), HaveAttempts("q Disrupted", "q Succeeded"), HaveField("Used", v1alpha1.Budgets{Disruptions: 1})))
		Expect(w.Notes()).To(Equal([]string{"start", "end", "start", "end"}))
	})

	It("never start a second process under a rule that fails on Disrupted", func() {
		w.Job("a").In("q").With(`retry: {maxAttempts: 3, rules: [{reasons: [Disrupted], action: Fail}]}`).Runs(evictable).Create()
		Eventually(w.Notes).Should(HaveLen(1))
		w.Evict("a")
		Expect(w.Finished("a")).To(And(Be("Failed", "Disrupted"), HaveAttempts("q Disrupted"), Say("stop")))
		Consistently(w.Notes).Should(Equal([]string{"start", "end"}))
	})
}
