package v1alpha1

// MakerLabel names, on a Job that Proviso has made, the Job or the Schedule that it came from.
const MakerLabel = "proviso.dev/made-by"

// The labels of the pods that Proviso makes. A name longer than a label allows is shortened with a hash.
const (
	// RunnerLabel is "Pod" on an attempt's own pod, and "Worker" on a warm worker.
	RunnerLabel = "proviso.dev/runner"
	// QueueLabel names the queue that the pod serves.
	QueueLabel = "proviso.dev/queue"
	// JobLabel names the Job, on an attempt's own pod.
	JobLabel = "proviso.dev/job"
	// AttemptLabel is the number of the attempt, on its own pod.
	AttemptLabel = "proviso.dev/attempt"
)
