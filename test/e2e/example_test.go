//go:build cluster

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "github.com/proviso-jobs/proviso/test/kit"
)

var _ = Describe("The example", func() {
	OnBothRunners(newWorld, func(w *World) {
		It("has its write refused on fast, and succeeds on slow", func() {
			var coldly []string
			if !w.Warm {
				coldly = []string{"workers: {min: 2}", ""}
			}
			applySample(w, "read-only", coldly...)
			in(w, "wait", "pjob/report", "--for=condition=Finished", "--timeout=90s")

			status := w.Ended("report")
			Expect(status).To(And(HaveSucceeded(), HaveField("Queue", BeEquivalentTo("slow")), HaveAttempts("fast Breached", "slow Succeeded")))
			Expect(status.Breaches).To(ConsistOf(HaveField("Actual", "sh: can't create /report.txt: Read-only file system")))
			Expect(status.Attempts[0].Pod).To(HavePrefix(map[bool]string{true: "fast-worker-", false: "report-"}[w.Warm]))
			Expect(in(w, "logs", status.Attempts[0].Pod)).To(ContainSubstring("Read-only file system"))
			Expect(in(w, "get", "pjobs", "--field-selector=status.phase=Succeeded,status.queue=slow")).
				To(MatchRegexp(`report +slow +Succeeded +Succeeded +2 +no-writes`))
			Eventually(func() string { return in(w, "events", "--for=jobs.proviso.dev/report") }).Should(ContainSubstring("ContractBreached"))
			Expect(applySample(w, "read-only", coldly...)).NotTo(ContainSubstring("configured"))

			w.Job("only-fails").In("fast").Runs(`exit 1`).Create()
			Expect(w.Finished("only-fails")).To(And(Be("Failed", "Error"), HaveBreaches()))
		})
	})
})
