import java.util.*;
import java.util.stream.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.quota.*;
import org.apache.kafka.common.resource.*;

/** Creates the benchmark's users and topics in batches, and prints the seconds that this took once Java had started. */
public class Baseline {
  public static void main(String[] arguments) throws Exception {
    var topics = names("topic-", Integer.parseInt(arguments[1]));
    var users = names("user-", Integer.parseInt(arguments[2]));
    long startedNs = System.nanoTime();
    try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", arguments[0]))) {
      admin.createAcls(users.stream().flatMap(user -> Stream.of(AclOperation.READ, AclOperation.WRITE).map(operation -> new AclBinding(
          new ResourcePattern(ResourceType.TOPIC, user, PatternType.PREFIXED),
          new AccessControlEntry("User:" + user, "*", operation, AclPermissionType.ALLOW)))).toList()).all().get();
      admin.alterUserScramCredentials(users.stream().<UserScramCredentialAlteration>map(user -> new UserScramCredentialUpsertion(
          user, new ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096), UUID.randomUUID().toString())).toList()).all().get();
      admin.alterClientQuotas(users.stream().map(user -> new ClientQuotaAlteration(
          new ClientQuotaEntity(Map.of("user", user)), List.of(new ClientQuotaAlteration.Op("producer_byte_rate", 1e6)))).toList()).all().get();
      // Kafka refuses a request that makes over 10,000 records.
      for (int at = 0; at < topics.size(); at += 2000)
        admin.createTopics(topics.subList(at, Math.min(at + 2000, topics.size())).stream()
            .map(name -> new NewTopic(name, 1, (short) 1).configs(Map.of("retention.ms", "86400000"))).toList()).all().get();
      System.out.println((System.nanoTime() - startedNs) / 1e9);
    }
  }

  static List<String> names(String prefix, int count) {
    return IntStream.range(0, count).mapToObj(index -> prefix + index).toList();
  }
}
