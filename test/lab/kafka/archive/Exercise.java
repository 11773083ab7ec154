import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringSerializer;

/** Makes the requests that the tests do, so that the brokers load the classes for them. */
public class Exercise {
  public static void main(String[] args) throws Exception {
    var config = Map.<String, Object>of("bootstrap.servers", "127.0.0.1:9091", "enable.idempotence", "false");
    try (var admin = Admin.create(config);
        var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
      while (admin.describeCluster().nodes().get().size() < 2) Thread.sleep(100);
      admin.createTopics(List.of(new NewTopic(args[0], 4, (short) 2))).all().get();
      for (int i = 0; i < 8; i++) producer.send(new ProducerRecord<>(args[0], i % 4, "key", "value")).get();
      admin.describeConfigs(List.of(new ConfigResource(ConfigResource.Type.BROKER, "1"))).all().get();
      admin.describeLogDirs(List.of(1, 2)).allDescriptions().get();
      admin.describeMetadataQuorum().quorumInfo().get();
      admin.listPartitionReassignments().reassignments().get();
      admin.electLeaders(ElectionType.PREFERRED, null).partitions().get();
    }
  }
}
