<?xml version="1.0" encoding="UTF-8"?>
<!-- The brokers and the clients that the tests run: Kafka, with the plugins of Strimzi 1.2's image. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.evenkeel</groupId>
  <artifactId>kafka</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>4.3.1</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-tools</artifactId><version>4.3.1</version></dependency>
    <dependency><groupId>org.apache.logging.log4j</groupId><artifactId>log4j-slf4j-impl</artifactId><version>2.25.4</version></dependency>
    <dependency><groupId>io.strimzi</groupId><artifactId>kafka-oauth-server</artifactId><version>0.18.1</version></dependency>
    <dependency><groupId>io.strimzi</groupId><artifactId>kafka-oauth-server-plain</artifactId><version>0.18.1</version></dependency>
    <dependency><groupId>io.strimzi</groupId><artifactId>kafka-quotas-plugin</artifactId><version>0.4.0</version></dependency>
  </dependencies>
</project>
