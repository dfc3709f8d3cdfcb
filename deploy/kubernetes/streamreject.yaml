# Workers for a Kafka cluster that you already run. Edit the ConfigMap and the image.
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamreject
data:
  STREAMREJECT_MODEL: /models/model.srm
  STREAMREJECT_SOURCE: kafka://kafka:9092/glyphs
  STREAMREJECT_OUTPUT: kafka://kafka:9092/outcomes
  STREAMREJECT_CREATE_TOPICS: "true"
  # With TLS or SASL, put client.properties and its certificates in the Secret streamreject-kafka:
  # STREAMREJECT_KAFKA_CONFIG: /kafka/client.properties
---
# Holds model.srm. Replace the file and every worker takes the new model up, with no restart.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: streamreject-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamreject
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: streamreject}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamreject}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      terminationGracePeriodSeconds: 45 # a worker needs up to 25 when the broker is down
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add STREAMREJECT_* variables of their own
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: streamreject:0.1.0
          envFrom:
            - configMapRef: {name: streamreject}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: kafka, mountPath: /kafka, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: streamreject-models, readOnly: true}
        - name: kafka
          secret: {secretName: streamreject-kafka, optional: true, defaultMode: 288} # 0440
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamreject
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: streamreject}
