package behaviour

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
	. "github.com/proviso-jobs/proviso/test/kit"
)

func dependencySpecs(w *World) {
	BeforeEach(func() { w.Queue("q") })

	It("wait for a missing one, and fail with one that fails", func() {
		w.Job("last").In("q").With(`dependsOn: [middle]`).Create()
		w.Await("last", Be("Pending", "DependencyNotFound"), Say(`Job "middle"`))
		w.Job("middle").In("q").With(`dependsOn: [first]`).Create()
		w.Job("first").In("q").Runs(`false`).Create()
		Expect(w.Finished("last")).To(And(Be("Failed", "DependencyFailed"), HaveAttempts(), Say(`Job "middle"`)))
	})

	It("name a cycle", func() {
		for job, dependency := range map[string]string{"a": "b", "b": "c", "c": "a", "self": "self"} {
			w.Job(job).In("q").With(`dependsOn: [` + dependency + `]`).Create()
		}
		Expect(w.Finished("b")).To(And(Be("Failed", "DependencyCycle"), Say("b -> c -> a -> b")))
		Expect(w.Finished("self")).To(Say("self -> self"))
	})

	It("keep a Job past its TTL while another needs it", func() {
		w.Job("reader").In("q").With(`dependsOn: [source], suspend: true`).Runs(`echo "$PROVISO_INPUTS" >$PROVISO_RESULT`).Create()
		w.Job("source").In("q").With(`ttlAfterFinished: 0s`).Runs(`echo 5 >$PROVISO_RESULT`).Create()
		w.Finished("source")
		Consistently(w.JobNames).Should(ContainElement("source"))
		w.Edit("Job", "reader", `suspend: false`)
		Expect(w.Finished("reader")).To(HaveResult(`{"source": 5}`))
		Eventually(w.JobNames).Should(ConsistOf("reader"))
	})

	It("fail a Job whose inputs are too large for the environment, and say so", func() {
		size, count := 4000, 33
		if w.Warm {
			size, count = 60000, 3
		}
		w.Job("big").In("q").Runs(fmt.Sprintf(`head -c %d /dev/zero | tr '\0' x >$PROVISO_RESULT`, size)).CreateMany(count)
		names := "big-0"
		for i := 1; i < count; i++ {
			names += fmt.Sprint(", big-", i)
		}
		w.Job("a").In("q").With(`dependsOn: [` + names + `]`).Create()
		Expect(w.Finished("a")).To(And(Be("Failed", "InputsTooLarge"), HaveAttempts(), Say("PROVISO_INPUTS")))
	})

	It("neither run nor skip a Job whose skipIf cannot be told", func() {
		w.Job("a").In("q").With(`skipIf: "payload.missing", payload: {}`).Create()
		Expect(w.Finished("a")).To(And(Be("Failed", "InvalidSpec"), HaveAttempts(), Say("skipIf: no such key: missing")))
	})
}

func forEachSpecs(w *World) {
	BeforeEach(func() { w.Queue("q", `concurrency: 2, maxPending: 2`) })

	It("makes children as the queue has room, lists their results in order, and then lets them be pruned", func() {
		w.Edit("Queue", "q", `retention: {succeeded: 0, minAge: 0s}`)
		w.Contract("six", `assert: [{expr: "size(result) == 6"}], onBreach: {action: Halt}`)
		w.Job("a").In("q").With(`payload: [a, b, c, d, e, f], forEach: {items: payload}, contracts: [six]`).
			Runs(`await go; echo "[$PROVISO_INDEX, $PROVISO_PAYLOAD]" >$PROVISO_RESULT`).Create()
		w.Await("a", Be("Running", "Running"), HaveField("Children", &v1alpha1.Children{Total: 6, Active: 4}))
		Consistently(w.JobNames).Should(HaveLen(5))
		w.Allow("go")
		Expect(w.Finished("a")).To(And(HaveSucceeded(), HaveAttempts(), HaveResult(`[[0,"a"],[1,"b"],[2,"c"],[3,"d"],[4,"e"],[5,"f"]]`)))
		Eventually(w.JobNames).Should(ConsistOf("a"))
	})

	It("reruns only the children that failed", func() {
		w.Job("a").In("q").With(`forEach: {count: 4}`).Runs(`note $PROVISO_PAYLOAD; [ -e $DIR/mended ] || [ $((PROVISO_INDEX % 2)) = 0 ]`).Create()
		Expect(w.Finished("a")).To(And(Be("Failed", "ChildrenFailed"), Say("2 of 4 children failed")))
		w.Allow("mended")
		w.Request("a", `{"id": "1", "action": "Retry"}`)
		w.Await("a", HaveSucceeded())
		Expect(w.Notes()).To(ConsistOf("0", "1", "2", "3", "1", "3"))
	})

	It("cancels its children with it, and ends only when they have stopped", func() {
		w.Job("a").In("q").With(`forEach: {count: 50}, onFailure: [{queue: q}]`).Runs(`trap 'sleep 1; note stopped; exit' TERM; note start; work 300`).Create()
		Eventually(w.Notes).Should(HaveLen(2))
		w.Request("a", `{"id": "1", "action": "Cancel"}`)
		Expect(w.Finished("a")).To(Be("Cancelled", "Cancelled"))
		Expect(w.Notes()).To(Equal([]string{"start", "start", "stopped", "stopped"}))
		Expect(w.AllFinished()).To(HaveEach(HaveField("Status", Be("Cancelled", "Cancelled"))))
	})

	It("takes its children along when a contract on the whole moves it", func() {
		w.Queue("slow")
		w.Contract("quick", `duration: {max: 1s, from: Started}, onBreach: {action: Requeue, queue: slow}`)
		w.Job("a").In("q").With(`forEach: {count: 6}, contracts: [quick]`).Runs(`[ $PROVISO_QUEUE = slow ] || work 300; echo $PROVISO_QUEUE >$PROVISO_RESULT`).Create()
		Expect(w.Finished("a")).To(And(HaveSucceeded(), HaveBreaches("quick"), HaveResult(`["slow","slow","slow","slow","slow","slow"]`)))
	})

	It("succeeds at once on no items, and fails on what is no list", func() {
		w.Job("none").In("q").With(`forEach: {items: "[]"}`).Create()
		w.Job("wrong").In("q").With(`forEach: {items: "1"}`).Create()
		Expect(w.Finished("none")).To(And(HaveSucceeded(), HaveResult(`[]`)))
		Expect(w.Finished("wrong")).To(And(Be("Failed", "InvalidSpec"), Say("must give a list")))
	})
}

func followUpSpecs(w *World) {
	const noop = `command: ["true"]`

	It("are owed again by each ending of a retried Job", func() {
		w.Queue("q")
		w.Queue("handler", `defaults: {`+noop+`}`)
		w.Job("a").In("q").With(`onFailure: [{queue: handler}]`).Runs(`false`).Create()
		Eventually(w.JobNames).Should(HaveLen(2))
		w.Request("a", `{"id": "1", "action": "Retry"}`)
		Eventually(w.JobNames).Should(HaveLen(3))
	})

	It("fail in plain sight when their expression does", func() {
		w.Queue("q", `defaults: {`+noop+`}`)
		w.Job("a").In("q").With(`onSuccess: [{queue: q, payload: result.rows}]`).Runs(`echo {} >$PROVISO_RESULT`).Create()
		Eventually(w.Jobs).Should(ContainElement(HaveField("Status", And(Be("Failed", "InvalidSpec"), Say("follow-up of Job a", "no such key: rows")))))
	})

	It("stop at depth 16", func() {
		w.Queue("loop", `defaults: {`+noop+`, onSuccess: [{queue: loop}]}`)
		w.Job("a").In("loop").Create()
		Eventually(w.Jobs, "3m").Should(ContainElement(HaveField("Status", Say("a chain stops after 16"))))
		Consistently(w.JobNames).Should(HaveLen(17))
	})
}

func fulfilmentSpecs(w *World) {
	step := func(name, script string) string {
		return fmt.Sprintf(`{queue: q, command: [sh, -c, %q]}`, `echo `+name+` >>$DIR/notes; `+script)
	}
	// gives answers with a field once the payload has another.
	gives := func(field, needs string) string {
		return step(field, `case $PROVISO_PAYLOAD in *`+needs+`*) echo '{"`+field+`": 1}' >$PROVISO_RESULT; esac`)
	}
	needs := func(field string, more ...string) {
		w.Contract(field, slices.Concat([]string{`trigger: Before, assert: [{expr: "has(payload.` + field + `)"}], onBreach: {action: Halt}`}, more)...)
	}
	BeforeEach(func() { w.Queue("q", `concurrency: 1`) })

	It("goes three levels deep", func() {
		needs("top", `fulfil: [`+gives("top", "mid")+`], subcontracts: [mid]`)
		needs("mid", `fulfil: [`+gives("mid", "low")+`], subcontracts: [low]`)
		needs("low", `fulfil: [`+gives("low", "")+`]`)
		w.Job("a").In("q").With(`contracts: [top], payload: {own: true}`).Runs(`echo "$PROVISO_PAYLOAD" >$PROVISO_RESULT`).Create()
		status := w.Finished("a")
		Expect(status).To(And(HaveBreaches(), HaveResult(`{"own": true, "top": 1, "mid": 1, "low": 1}`)))
		Expect(status.Verdicts).To(And(HaveEach(HaveField("Holds", true)),
			HaveExactElements(HaveField("Path", "top"), HaveField("Path", "top/mid"), HaveField("Path", "top/mid/low"))))
		Expect(w.Notes()).To(Equal([]string{"top", "mid", "low", "mid", "top"}))
	})

	It("is a breach, with every verdict and error, when a step fails or never satisfies", func() {
		needs("top", `fulfil: [`+step("broken", `echo no route; exit 3`)+`, `+gives("other", "")+`], subcontracts: [low]`)
		needs("low", `fulfil: [`+gives("low", "never")+`]`)
		w.Job("a").In("q").With(`contracts: [top], payload: {}`).Create()
		status := w.Finished("a")
		Expect(status).To(And(Be("Failed", "ContractBreached"), HaveBreaches("top"), HaveAttempts(), HaveField("Payload.Raw", MatchJSON(`{"other": 1}`))))
		failed, fine := HaveField("Error", ContainSubstring("exit code 3")), HaveField("Error", "")
		Expect(status.Verdicts).To(HaveExactElements(
			And(HaveField("Holds", false), HaveField("Expected", "has(payload.top)"), HaveField("Steps", HaveExactElements(failed, fine, failed, fine))),
			And(HaveField("Holds", false), HaveField("Contract", "low"), HaveField("Actual", `payload = {"other":1}`), HaveField("Steps", HaveLen(2)))))
	})

	It("holds the Job while the subcontracts form a cycle", func() {
		needs("top", `subcontracts: [low]`)
		w.Job("a").In("q").With(`contracts: [top]`).Create()
		w.Await("a", Be("Pending", "ContractNotFound"), Say(`"low"`))
		needs("low", `subcontracts: [top]`)
		w.Await("a", Be("Pending", "ContractInvalid"), Say("top -> low -> top"))
		Eventually(func() (v1alpha1.ContractStatus, error) {
			var top v1alpha1.Contract
			err := w.Get("top", &top)
			return top.Status, err
		}).Should(HaveCondition("Stalled", "True", Say("cycle")))
	})
}
