package expr

import (
	"cmp"
	"sync"

	"github.com/google/cel-go/interpreter"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
	"github.com/proviso-jobs/proviso/internal/jsontext"
)

const (
	payloadName = "payload"
	headersName = "headers"
	inputsName  = "inputs"
	jobName     = "job"
	resultName  = "result"
	attemptName = "attempt"
	itemName    = "item"
)

// Inputs returns the results of a Job's dependencies, by name.
type Inputs func() map[string]jsontext.Value

// Variables are the values that expressions see. JSON is decoded once, and only if an expression reads it.
type Variables struct {
	job             *v1alpha1.Job
	inputs          Inputs
	payload, result func() jsontext.Value
	item            jsontext.Value
}

// NewVariables returns the variables for a Job as it is now, with its last attempt and its result.
func NewVariables(job *v1alpha1.Job, inputs Inputs) *Variables {
	return &Variables{job: job, inputs: inputs, payload: lazily(job.CurrentPayload()), result: lazily(job.Status.Result)}
}

// WithPayload returns the variables with another payload.
func (v Variables) WithPayload(payload *apiextensionsv1.JSON) *Variables {
	v.payload = lazily(payload)
	return &v
}

// WithItem returns the variables for one item of a forEach.
func (v Variables) WithItem(item jsontext.Value) *Variables {
	v.item = item
	return &v
}

func lazily(stored *apiextensionsv1.JSON) func() jsontext.Value {
	return sync.OnceValue(func() jsontext.Value { return jsontext.Decode(stored) })
}

// ResolveName implements interpreter.Activation.
func (v *Variables) ResolveName(name string) (any, bool) {
	switch job := v.job; name {
	case payloadName:
		return v.payload(), true
	case resultName:
		return v.result(), true
	case itemName:
		return v.item, true
	case headersName:
		return job.Spec.Headers, true
	case inputsName:
		return v.inputs(), true
	case jobName:
		return map[string]any{
			"name": job.Name, "namespace": job.Namespace, "labels": job.Labels, "annotations": job.Annotations,
			"queue": string(job.CurrentQueue()), "group": job.Spec.Group, "priority": job.Spec.Priority,
			"createdAt": job.CreationTimestamp.Time,
		}, true
	case attemptName:
		attempt := cmp.Or(job.Status.LastAttempt(), &v1alpha1.Attempt{})
		started, finished := attempt.StartedAt.Time, attempt.FinishedAt.Time
		return map[string]any{
			"number": attempt.Number, "queue": attempt.Queue, "pod": attempt.Pod,
			"startedAt": started, "finishedAt": finished, "duration": finished.Sub(started),
		}, true
	}
	return nil, false
}

// Parent implements interpreter.Activation.
func (*Variables) Parent() interpreter.Activation { return nil }
