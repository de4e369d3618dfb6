package main

import (
	"fmt"
	"log"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
)

const (
	image = "busybox:1.35"
	// warmWorkers is the concurrency of a warm queue, one worker for each submitter.
	warmWorkers = submitters
)

// apply creates an object from YAML.
func (b *bench) apply(format string, args ...any) {
	object := &unstructured.Unstructured{}
	check(yaml.Unmarshal(fmt.Appendf(nil, format, args...), object))
	check(b.api.Create(b.ctx, object))
}

func (b *bench) proviso(kind, namespace, name, spec string) {
	b.apply(`{apiVersion: proviso.dev/v1alpha1, kind: %s, metadata: {namespace: %s, name: %s}, spec: {%s}}`, kind, namespace, name, spec)
}

func (b *bench) queueStatus(namespace, name string) v1alpha1.QueueStatus {
	var queue v1alpha1.Queue
	check(b.api.Get(b.ctx, client.ObjectKey{Namespace: namespace, Name: name}, &queue))
	return queue.Status
}

// warmQueue makes a queue, and waits for its workers.
func (b *bench) warmQueue(namespace, name string, workers int, more string) {
	b.proviso("Queue", namespace, name, fmt.Sprintf(`concurrency: %d, workers: {min: %[1]d}, defaults: {image: %q}, %s`, workers, image, more))
	until("workers", func() bool { return int(b.queueStatus(namespace, name).Workers) == workers })
}

// dropQueue waits until the queue's workers have gone, so that they are no load on the next case.
func (b *bench) dropQueue(namespace, name string) {
	check(b.api.Delete(b.ctx, &v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}))
	until("workers to go", func() bool {
		var pods corev1.PodList
		check(b.api.List(b.ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{v1alpha1.QueueLabel: name}))
		return len(pods.Items) == 0
	})
}

func provisoJobs(name, queue string, edits ...func(*v1alpha1.Job)) system {
	return system{
		name: name, list: func() client.ObjectList { return &v1alpha1.JobList{} },
		job: func() client.Object {
			job := &v1alpha1.Job{}
			job.Spec.Queue, job.Spec.Command = v1alpha1.QueueName(queue), []string{"true"}
			for _, edit := range edits {
				edit(job)
			}
			return job
		},
		succeeded: func(object client.Object) bool {
			status := object.(*v1alpha1.Job).Status //nolint:forcetypeassert // see list
			if status.Phase == v1alpha1.PhaseFailed {
				log.Fatalf("Job %s failed: %s", object.GetName(), status.Message)
			}
			return status.Phase == v1alpha1.PhaseSucceeded
		},
	}
}

func plainPod() corev1.PodSpec {
	return corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: image, Command: []string{"true"}}}}
}

var barePods = system{
	name: "Floor: a bare pod", list: func() client.ObjectList { return &corev1.PodList{} },
	job: func() client.Object { return &corev1.Pod{Spec: plainPod()} },
	succeeded: func(object client.Object) bool {
		return object.(*corev1.Pod).Status.Phase == corev1.PodSucceeded //nolint:forcetypeassert // see list
	},
}

func batchJobs(name string, edit func(*batchv1.Job)) system {
	return system{
		name: name, list: func() client.ObjectList { return &batchv1.JobList{} },
		job: func() client.Object {
			job := &batchv1.Job{Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: plainPod()}}}
			edit(job)
			return job
		},
		succeeded: func(object client.Object) bool {
			return object.(*batchv1.Job).Status.CompletionTime != nil //nolint:forcetypeassert // see list
		},
	}
}

var batchV1 = batchJobs("batch/v1", func(*batchv1.Job) {})

// kueue reports false unless Kueue is installed. Its Jobs are created suspended, so it needs no webhooks.
func (b *bench) kueue(namespace string) (system, bool) {
	const api = "kueue.x-k8s.io/v1beta2"
	if _, err := b.api.RESTMapper().RESTMapping(schema.GroupKind{Group: "kueue.x-k8s.io", Kind: "ClusterQueue"}); err != nil {
		return system{}, false
	}
	b.apply(`{apiVersion: %s, kind: ResourceFlavor, metadata: {name: %s}}`, api, namespace)
	b.apply(`{apiVersion: %s, kind: ClusterQueue, metadata: {name: %s}, spec: {namespaceSelector: {}, resourceGroups: [
		{coveredResources: [pods], flavors: [{name: %[2]s, resources: [{name: pods, nominalQuota: 100000}]}]}]}}`, api, namespace)
	b.apply(`{apiVersion: %s, kind: LocalQueue, metadata: {namespace: %s, name: q}, spec: {clusterQueue: %[2]s}}`, api, namespace)
	return batchJobs("Kueue", func(job *batchv1.Job) {
		job.Labels, job.Spec.Suspend = map[string]string{"kueue.x-k8s.io/queue-name": "q"}, new(true)
	}), true
}

// tinyResources is the least that any operator could do: two status writes to an object with one field in its
// spec. No process runs. With no spec at all the API server would skip managed fields, which no job can.
func (b *bench) tinyResources(namespace string) (tiny system, stop func()) {
	b.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: tinies.bench.proviso.dev}, spec: {
		group: bench.proviso.dev, scope: Namespaced, names: {plural: tinies, kind: Tiny}, versions: [{name: v1, served: true, storage: true,
		subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {
		spec: {type: object, properties: {command: {type: string}}}, status: {type: object, properties: {phase: {type: string}, result: {type: string}}}}}}}]}}`)
	tiny = system{
		name: "Floor: a tiny resource",
		job: func() client.Object {
			return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "bench.proviso.dev/v1", "kind": "Tiny", "spec": map[string]any{"command": "true"}}}
		},
		list: func() client.ObjectList {
			return &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "bench.proviso.dev/v1", "kind": "TinyList"}}
		},
		succeeded: func(object client.Object) bool {
			phase, _, _ := unstructured.NestedString(object.(*unstructured.Unstructured).Object, "status", "phase") //nolint:forcetypeassert // see list
			return phase == "Succeeded"
		},
	}
	until("the tiny kind", func() bool { return b.api.List(b.ctx, tiny.list()) == nil })
	return tiny, b.onEachNew(tiny.list, namespace, func(object client.Object) {
		tiny := object.(*unstructured.Unstructured) //nolint:forcetypeassert // see list
		ending := map[string]any{"phase": "Succeeded"}
		if command, _, _ := unstructured.NestedString(tiny.Object, "spec", "command"); command == text {
			ending["result"] = text
		}
		for _, status := range []map[string]any{{"phase": "Running"}, ending} {
			tiny.Object["status"] = status
			check(b.api.Status().Update(b.ctx, tiny))
		}
	})
}

// withText is the floor for a payload and a result of 4 KiB.
func withText(tiny system) system {
	plain := tiny.job
	tiny.name += ", 4 KiB"
	tiny.job = func() client.Object {
		object := plain().(*unstructured.Unstructured) //nolint:forcetypeassert // see tinyResources
		object.Object["spec"] = map[string]any{"command": text}
		return object
	}
	return tiny
}

// finishPods stands in for a kubelet: each pod is marked done as soon as it is seen.
func (b *bench) finishPods() (stop func()) {
	return b.onEachNew(barePods.list, "", func(object client.Object) {
		pod, now := object.(*corev1.Pod), metav1.Now() //nolint:forcetypeassert // see list
		pod.ResourceVersion, pod.Status.Phase = "", corev1.PodSucceeded
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now},
		}}}
		check(b.api.Status().Update(b.ctx, pod))
	})
}

// onEachNew handles new objects, as many at a time as Proviso reconciles.
func (b *bench) onEachNew(list func() client.ObjectList, namespace string, handle func(client.Object)) (stop func()) {
	turns := make(chan struct{}, 32)
	return b.watch(list, namespace, func(kind watch.EventType, object client.Object) {
		if kind == watch.Added {
			go func() {
				turns <- struct{}{}
				handle(object)
				<-turns
			}()
		}
	})
}
