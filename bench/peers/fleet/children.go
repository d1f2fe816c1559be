package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	managedBy       = "app.kubernetes.io/managed-by"
	ownerAnnotation = "evenkeel.dev/owner"
	ownerGroup      = "evenkeel.dev/owner-group"
	holdsData       = "evenkeel.dev/holds-data"
	inBackground    = "evenkeel.dev/delete-in-background"
	operandWave     = 3
	margin          = 10 << 30
)

type object = map[string]any

// children returns them by wave. Each wave is made after the one before, and removed before it.
func (r *reconciler) children(m *ManagedKafka, key []byte, certificate string, login login) ([][]client.Object, error) {
	capacity, oauth, tls := m.Spec.Capacity, m.Spec.OAuth, m.Spec.Endpoint.TLS
	throughput, badThroughput := resource.ParseQuantity(capacity.Throughput)
	retention, badRetention := resource.ParseQuantity(capacity.Retention)
	if err := errors.Join(badThroughput, badRetention); err != nil {
		return nil, err
	}
	brokers := max(1, (capacity.Partitions+1499)/1500) * 3
	rate, data := throughput.Value()/brokers, retention.Value()/brokers
	volume := (data + margin + 60*rate) * 105 / 100
	named := func(suffix string) metav1.ObjectMeta { return childMeta(m, m.Name+"-"+suffix) }
	id, secret := []byte(oauth.ClientID), []byte(oauth.ClientSecret)
	ssoVariable := func(name, key string) object {
		return object{"name": name, "valueFrom": object{"secretKeyRef": object{"name": m.Name + "-sso-secret", "key": key}}}
	}

	brokerTemplate := object{
		"pod": object{
			"metadata": object{"annotations": digests(key, map[string]string{
				"spec.oauth.clientId": oauth.ClientID, "spec.oauth.clientSecret": oauth.ClientSecret, "spec.oauth.tlsTrustedCertificate": oauth.CA,
			})},
			"volumes": []object{{"name": "sso-cert", "secret": object{"secretName": m.Name + "-sso-cert"}}},
		},
		"kafkaContainer": object{
			"env":          []object{ssoVariable("SSO_CLIENT_ID", "ssoClientId.jaas"), ssoVariable("SSO_CLIENT_SECRET", "ssoClientSecret.jaas")},
			"volumeMounts": []object{{"name": "sso-cert", "mountPath": "/mnt/sso"}},
		},
	}
	bootstrap, clusterCA := m.Name+"-kafka-bootstrap:9095", m.Name+"-cluster-ca-cert"
	canary := operand(m, "canary", r.canaryImage, "metrics", 8080, "/liveness", "/readiness", []corev1.EnvVar{
		{Name: "EXPECTED_CLUSTER_SIZE", Value: strconv.FormatInt(brokers, 10)},
		{Name: "KAFKA_BOOTSTRAP_SERVERS", Value: bootstrap},
		{Name: "SASL_MECHANISM", Value: mechanism},
		fromSecret("SASL_PASSWORD", m.Name+"-connection", "password"),
		fromSecret("SASL_USER", m.Name+"-connection", "username"),
		fromSecret("TLS_CA_CERT", clusterCA, "ca.crt"),
		{Name: "TLS_ENABLED", Value: "true"},
	}, digests(key, map[string]string{"the canary's login": m.Name + "-scram-user\x00" + login.password}))
	admin := operand(m, "admin-server", r.adminImage, "https", 8443, "/health/live", "/health/ready", []corev1.EnvVar{
		{Name: "KAFKA_ADMIN_BOOTSTRAP_SERVERS", Value: bootstrap},
		{Name: "KAFKA_ADMIN_BROKER_TLS_ENABLED", Value: "true"},
		fromSecret("KAFKA_ADMIN_BROKER_TRUSTED_CERT", clusterCA, "ca.crt"),
		{Name: "KAFKA_ADMIN_OAUTH_ENABLED", Value: "true"},
		{Name: "KAFKA_ADMIN_OAUTH_JWKS_ENDPOINT_URI", Value: oauth.KeysURI},
		{Name: "KAFKA_ADMIN_OAUTH_TOKEN_ENDPOINT_URI", Value: oauth.TokenURI},
		{Name: "KAFKA_ADMIN_OAUTH_TRUSTED_CERT", Value: oauth.CA},
		{Name: "KAFKA_ADMIN_OAUTH_VALID_ISSUER_URI", Value: oauth.IssuerURI},
		{Name: "KAFKA_ADMIN_REPLICATION_FACTOR", Value: "3"},
		{Name: "KAFKA_ADMIN_TLS_CERT", Value: "/mnt/tls/tls.crt"},
		{Name: "KAFKA_ADMIN_TLS_KEY", Value: "/mnt/tls/tls.key"},
	}, digests(key, map[string]string{"its certificate": certificate}))
	adminPod := &admin[1].(*appsv1.Deployment).Spec.Template.Spec
	source := &corev1.SecretVolumeSource{SecretName: "cert-" + m.Name + "-admin-server"}
	adminPod.Volumes = []corev1.Volume{{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: source}}}
	adminPod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "tls", MountPath: "/mnt/tls", ReadOnly: true}}

	waves := [][]client.Object{
		{
			identityPool(m),
			&corev1.Secret{ObjectMeta: named("tls-secret"), Type: corev1.SecretTypeTLS, Data: map[string][]byte{"tls.crt": []byte(tls.Cert), "tls.key": []byte(tls.Key)}},
			&corev1.Secret{ObjectMeta: named("sso-secret"), Data: map[string][]byte{
				"ssoClientId": id, "ssoClientId.jaas": id, "ssoClientSecret": secret, "ssoClientSecret.jaas": secret,
			}},
			&corev1.Secret{ObjectMeta: named("sso-cert"), Data: map[string][]byte{"keycloak.crt": []byte(oauth.CA)}},
			&corev1.ConfigMap{ObjectMeta: named("kafka-metrics"), Data: map[string]string{"jmx-exporter-config": r.metricsText}},
			&corev1.ConfigMap{ObjectMeta: named("kafka-logging"), Data: map[string]string{"log4j2.properties": r.loggingText}},
			&corev1.Secret{ObjectMeta: named("evenkeel-canary"), Data: map[string][]byte{"ca.crt": {}}},
			passwordSecret(m, "scram", login.password),
			passwordSecret(m, "canary", login.canaryPassword),
		},
		{
			pool(m, "controller", "[1000-1099]", margin, "500m", "1Gi", object{"replicas": 3, "template": object{"pod": object{}}}),
			pool(m, "broker", "[0-999]", volume, "1", "4Gi", object{"replicas": brokers, "template": brokerTemplate}),
			user(m, "scram", administratorRights),
			user(m, "canary", nil),
		},
		{kafka(m, brokers, rate, margin+60*rate)},
		slices.Concat([]client.Object{connection(m, login), r.ownCanary(m, brokers, rate)}, canary, admin),
	}
	waves[1][0].GetAnnotations()["evenkeel.dev/controllers"] = "3"
	waves[2][0].GetAnnotations()[inBackground] = "true"
	for wave, children := range waves {
		for _, child := range children {
			child.GetAnnotations()["evenkeel.dev/wave"] = strconv.Itoa(wave)
		}
	}
	return waves, nil
}

func childMeta(m *ManagedKafka, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Namespace: m.Namespace,
		Labels:      map[string]string{managedBy: "evenkeel"},
		Annotations: map[string]string{ownerAnnotation: "ManagedKafka/" + m.Namespace + "/" + m.Name, ownerGroup: "managedkafka.bf2.org"},
	}
}

// identityPool has no nodes. It stays, and keeps the cluster id.
func identityPool(m *ManagedKafka) *KafkaNodePool {
	meta := childMeta(m, m.Name+"-identity")
	meta.Labels["strimzi.io/cluster"] = m.Name
	meta.Annotations[holdsData], meta.Annotations["evenkeel.dev/controllers"] = "true", "3"
	spec := object{"replicas": 0, "roles": []string{"broker"}, "storage": object{"type": "persistent-claim", "size": "1Gi"}}
	return &KafkaNodePool{Strimzi{ObjectMeta: meta, Spec: encode(spec)}}
}

func pool(m *ManagedKafka, role, ids string, size int64, cpu, memory string, spec object) *KafkaNodePool {
	meta := childMeta(m, m.Name+"-"+role+"s")
	meta.Labels["strimzi.io/cluster"], meta.Annotations["strimzi.io/next-node-ids"] = m.Name, ids
	volume := object{"id": 0, "type": "persistent-claim", "size": strconv.FormatInt(size, 10), "deleteClaim": false, "kraftMetadata": "shared"}
	spec["roles"], spec["storage"] = []string{role}, object{"type": "jbod", "volumes": []object{volume}}
	spec["template"].(object)["persistentVolumeClaim"] = object{"metadata": object{"annotations": object{"evenkeel.dev/adopt": "true"}}}
	spec["template"].(object)["pod"].(object)["affinity"] = spread(m.Name, meta.Name)
	spec["resources"] = object{"requests": object{"cpu": cpu, "memory": memory}, "limits": object{"memory": memory}}
	return &KafkaNodePool{Strimzi{ObjectMeta: meta, Spec: encode(spec)}}
}

func spread(cluster, pool string) object {
	term := func(key string, weight int) object {
		pods := object{"matchLabels": object{"strimzi.io/cluster": cluster, "strimzi.io/pool-name": pool}}
		return object{"weight": weight, "podAffinityTerm": object{"labelSelector": pods, "topologyKey": key}}
	}
	terms := []object{term("kubernetes.io/hostname", 100), term("topology.kubernetes.io/zone", 50)}
	return object{"podAntiAffinity": object{"preferredDuringSchedulingIgnoredDuringExecution": terms}}
}

func kafka(m *ManagedKafka, brokers, rate, freeBytes int64) *Kafka {
	oauth := m.Spec.OAuth
	options := fmt.Sprintf(`required oauth.valid.issuer.uri=%q oauth.jwks.endpoint.uri=%q `+
		`oauth.custom.claim.check="!(@.['sub'] =~ /\\134P{Graph}*(.*,O=io.strimzi|%[3]s-scram-user|%[3]s-canary-user)\\134P{Graph}*/s)" `+
		`oauth.client.id="${strimzienv:SSO_CLIENT_ID}" `+
		`oauth.client.secret="${strimzienv:SSO_CLIENT_SECRET}" oauth.ssl.truststore.location="/mnt/sso/keycloak.crt" oauth.ssl.truststore.type="PEM"`,
		oauth.IssuerURI, oauth.KeysURI, m.Name)
	authentication := object{"type": "custom", "sasl": true, "listenerConfig": object{
		"sasl.enabled.mechanisms":                        "OAUTHBEARER,PLAIN," + mechanism,
		"scram-sha-512.sasl.jaas.config":                 scramModule + " required;",
		"oauthbearer.sasl.server.callback.handler.class": "io.strimzi.kafka.oauth.server.JaasServerOauthValidatorCallbackHandler",
		"oauthbearer.sasl.jaas.config":                   "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule " + options + ` unsecuredLoginStringClaim_sub="unused";`,
		"plain.sasl.server.callback.handler.class":       "io.strimzi.kafka.oauth.server.plain.JaasServerOauthOverPlainValidatorCallbackHandler",
		"plain.sasl.jaas.config":                         "org.apache.kafka.common.security.plain.PlainLoginModule " + options + ` oauth.token.endpoint.uri="` + oauth.TokenURI + `";`,
	}}
	file := func(suffix, key string) object {
		return object{"configMapKeyRef": object{"name": m.Name + "-" + suffix, "key": key}}
	}
	kept := object{"generateSecretOwnerReference": false}
	return &Kafka{Strimzi{ObjectMeta: childMeta(m, m.Name), Spec: encode(object{"clusterCa": kept, "clientsCa": kept, "entityOperator": entityOperator, "kafka": object{
		"authorization": object{"type": "simple", "superUsers": []string{m.Name + "-canary-user"}},
		"version":       m.Spec.Versions.Kafka,
		"listeners": []object{
			{"name": "external", "port": 9094, "type": "loadbalancer", "tls": true, "authentication": authentication, "configuration": object{
				"bootstrap":                 object{"alternativeNames": []string{m.Spec.Endpoint.Host}},
				"advertisedHostTemplate":    "broker-{nodeId}-" + m.Spec.Endpoint.Host,
				"brokerCertChainAndKey":     object{"secretName": m.Name + "-tls-secret", "certificate": "tls.crt", "key": "tls.key"},
				"maxConnections":            m.Spec.Capacity.Connections / brokers,
				"maxConnectionCreationRate": 100 / brokers,
			}},
			{"name": "oauth", "port": 9095, "type": "internal", "tls": true, "authentication": authentication},
		},
		"config": object{
			"auto.create.topics.enable":                false,
			"default.replication.factor":               3,
			"offsets.topic.replication.factor":         3,
			"transaction.state.log.replication.factor": 3,
			"min.insync.replicas":                      2,
			"transaction.state.log.min.isr":            2,
			"principal.builder.class":                  "io.strimzi.kafka.oauth.server.OAuthKafkaPrincipalBuilder",
		},
		"quotas": object{
			"type": "strimzi", "producerByteRate": rate, "consumerByteRate": rate, "minAvailableBytesPerVolume": freeBytes,
			"excludedPrincipals": []string{"User:" + m.Name + "-canary-user"},
		},
		"metricsConfig": object{"type": "jmxPrometheusExporter", "valueFrom": file("kafka-metrics", "jmx-exporter-config")},
		"logging":       object{"type": "external", "valueFrom": file("kafka-logging", "log4j2.properties")},
	}})}}
}

var operandResources = corev1.ResourceRequirements{
	Requests: corev1.ResourceList{"cpu": resource.MustParse("50m"), "memory": resource.MustParse("128Mi")},
	Limits:   corev1.ResourceList{"memory": resource.MustParse("512Mi")},
}

func operand(m *ManagedKafka, suffix, image, port string, number int32, live, ready string, env []corev1.EnvVar, annotations map[string]string) []client.Object {
	name := m.Name + "-" + suffix
	// The numbers that the server would fill in are spelled out, or the comparison would take them for drift.
	probe := func(path string) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:        corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(8080)}},
			InitialDelaySeconds: 15, TimeoutSeconds: 1, PeriodSeconds: 10, SuccessThreshold: 1, FailureThreshold: 3,
		}
	}
	labels := map[string]string{"app": name}
	return []client.Object{
		&corev1.Service{ObjectMeta: childMeta(m, name), Spec: corev1.ServiceSpec{
			Selector: labels,
			Ports:    []corev1.ServicePort{{Name: port, Port: number, TargetPort: intstr.FromInt32(number), Protocol: "TCP"}},
		}},
		&appsv1.Deployment{ObjectMeta: childMeta(m, name), Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To[int32](1),
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: podMeta(m, labels, annotations),
				Spec: corev1.PodSpec{
					AutomountServiceAccountToken: ptr.To(false),
					EnableServiceLinks:           ptr.To(false),
					Containers: []corev1.Container{{
						Name: suffix, Image: image, Env: env, Resources: *operandResources.DeepCopy(),
						Ports:         []corev1.ContainerPort{{Name: port, ContainerPort: number, Protocol: "TCP"}},
						LivenessProbe: probe(live), ReadinessProbe: probe(ready),
						SecurityContext: &corev1.SecurityContext{
							AllowPrivilegeEscalation: ptr.To(false),
							Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
						},
					}},
				},
			},
		}},
	}
}

func podMeta(m *ManagedKafka, labels, annotations map[string]string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Labels: map[string]string{managedBy: "evenkeel"}, Annotations: annotations}
	maps.Copy(meta.Labels, labels)
	meta.Annotations[ownerAnnotation] = "ManagedKafka/" + m.Namespace + "/" + m.Name
	return meta
}

func fromSecret(name, secret, key string) corev1.EnvVar {
	selector := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: key}
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: selector}}
}

// digests returns the annotation that restarts pods when one of the values changes.
func digests(key []byte, values map[string]string) map[string]string {
	for name, value := range values {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(value))
		values[name] = hex.EncodeToString(mac.Sum(nil)[:16])
	}
	return map[string]string{"evenkeel.dev/inputs": string(encode(values))}
}

// encode is given only maps, slices and plain values, which cannot fail.
func encode(value any) []byte {
	encoded, _ := json.Marshal(value)
	return encoded
}
