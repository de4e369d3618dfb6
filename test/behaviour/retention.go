package behaviour

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "github.com/proviso-jobs/proviso/test/kit"
)

func retentionSpecs(w *World) {
	It("prunes generated Jobs oldest first, keeps named ones and failures, and still counts all", func() {
		w.Queue("q", `concurrency: 1, retention: {succeeded: 2, minAge: 0s}`)
		w.Job("named").In("q").Create()
		failed := w.GeneratedJob("failed-").In("q").Runs(`false`).Create()
		var generated []string
		for range 5 {
			generated = append(generated, w.GeneratedJob("fine-").In("q").Create())
		}
		w.Finished(generated[4])
		Eventually(w.JobNames).Should(ConsistOf("named", failed, generated[3], generated[4]))

		w.Edit("Queue", "q", `retention: {succeeded: 0, failed: 0}`)
		Eventually(w.JobNames).Should(ConsistOf("named"))
		Eventually(w.QueueStatus("q")).Should(And(HaveField("Succeeded", int64(6)), HaveField("Failed", int64(1))))
	})

	It("deletes a named Job at its own TTL, which can be set after the end", func() {
		w.Queue("q")
		w.Job("brief").In("q").With(`ttlAfterFinished: 0s`).Create()
		w.Job("kept").In("q").Create()
		w.Finished("kept")
		Eventually(w.JobNames).Should(ConsistOf("kept"))
		w.Edit("Job", "kept", `ttlAfterFinished: 1s`)
		Eventually(w.JobNames).Should(BeEmpty())
		Eventually(w.QueueStatus("q")).Should(HaveField("Succeeded", int64(2)))
	})
}
