package main

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

var (
	managedKafkaVersion = schema.GroupVersion{Group: "managedkafka.bf2.org", Version: "v1alpha1"}
	strimziVersion      = schema.GroupVersion{Group: "kafka.strimzi.io", Version: "v1"}
)

func newScheme() *runtime.Scheme {
	s := scheme.Scheme
	register[ManagedKafka](s, managedKafkaVersion.WithKind("ManagedKafka"))
	register[Kafka](s, strimziVersion.WithKind("Kafka"))
	register[KafkaNodePool](s, strimziVersion.WithKind("KafkaNodePool"))
	register[KafkaUser](s, strimziVersion.WithKind("KafkaUser"))
	metav1.AddToGroupVersion(s, managedKafkaVersion)
	metav1.AddToGroupVersion(s, strimziVersion)
	return s
}

type ManagedKafka struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

type Spec struct {
	Capacity Capacity `json:"capacity"`
	Versions Versions `json:"versions"`
	Endpoint struct {
		Host string `json:"bootstrapServerHost"`
		TLS  struct {
			Cert string `json:"cert"`
			Key  string `json:"key"`
		} `json:"tls"`
	} `json:"endpoint"`
	OAuth struct {
		ClientID     string `json:"clientId"`
		ClientSecret string `json:"clientSecret"`
		TokenURI     string `json:"tokenEndpointURI"`
		KeysURI      string `json:"jwksEndpointURI"`
		IssuerURI    string `json:"validIssuerEndpointURI"`
		CA           string `json:"tlsTrustedCertificate"`
	} `json:"oauth"`
}

type Capacity struct {
	Throughput  string `json:"ingressEgressThroughputPerSec"`
	Retention   string `json:"maxDataRetentionSize"`
	Partitions  int64  `json:"maxPartitions"`
	Connections int64  `json:"totalMaxConnections"`
}

type Versions struct {
	Kafka string `json:"kafka"`
}

type Status struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	Capacity           Capacity           `json:"capacity,omitzero"`
	Versions           Versions           `json:"versions,omitzero"`
	AdminServerURI     string             `json:"adminServerURI,omitempty"`
	Listeners          []Listener         `json:"listeners,omitempty"`
}

type Listener struct {
	Certificates []string `json:"certificates"`
}

func (m *ManagedKafka) DeepCopyObject() runtime.Object {
	out := *m
	m.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(m.Status.Conditions)
	return &out
}

// Strimzi keeps a spec as bytes, which is cheaper to store, copy and compare than typed or unstructured trees.
type Strimzi struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              json.RawMessage `json:"spec"`
	Status            Status          `json:"status,omitzero"`
}

type Kafka struct{ Strimzi }
type KafkaNodePool struct{ Strimzi }
type KafkaUser struct{ Strimzi }

func (s Strimzi) clone() Strimzi {
	s.ObjectMeta = *s.ObjectMeta.DeepCopy()
	s.Status.Conditions = slices.Clone(s.Status.Conditions)
	return s
}

func (k *Kafka) DeepCopyObject() runtime.Object         { return &Kafka{k.clone()} }
func (p *KafkaNodePool) DeepCopyObject() runtime.Object { return &KafkaNodePool{p.clone()} }
func (u *KafkaUser) DeepCopyObject() runtime.Object     { return &KafkaUser{u.clone()} }

type pointerTo[T any] interface {
	*T
	runtime.Object
}

type list[T any, P pointerTo[T]] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

func (l *list[T, P]) DeepCopyObject() runtime.Object {
	out := &list[T, P]{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *P(&l.Items[i]).DeepCopyObject().(P))
	}
	return out
}

func register[T any, P pointerTo[T]](s *runtime.Scheme, kind schema.GroupVersionKind) {
	s.AddKnownTypeWithName(kind, P(new(T)))
	s.AddKnownTypeWithName(kind.GroupVersion().WithKind(kind.Kind+"List"), &list[T, P]{})
}
