import java.io.FileReader;
import java.nio.file.*;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.*;

/** Takes a file of properties and some actions, and prints one line for each: its result, or the class of its error. */
public class Application {
  public static void main(String[] arguments) throws Exception {
    var properties = new Properties();
    properties.load(new FileReader(arguments[0]));
    for (String action : Arrays.copyOfRange(arguments, 1, arguments.length)) {
      String[] words = action.split(" ");
      try {
        System.out.println(switch (words[0]) {
          case "produce" -> produce(properties, words[1], words[2]);
          case "consume" -> consume(properties, words[1], words[2], Integer.parseInt(words[3]));
          case "produce-until" -> produceUntil(properties, words[1], Path.of(words[2]));
          default -> throw new IllegalArgumentException(action);
        });
      } catch (Exception error) {
        System.out.println(nameOf(error));
      }
    }
  }

  static String nameOf(Throwable error) {
    boolean isWrapper = error.getCause() != null && !error.getClass().getName().startsWith("org.apache.kafka.common.errors");
    return isWrapper ? nameOf(error.getCause()) : error.getClass().getSimpleName();
  }

  static Producer<String, String> producer(Properties properties) {
    return new KafkaProducer<>(properties, new StringSerializer(), new StringSerializer());
  }

  static String produce(Properties properties, String topic, String value) throws Exception {
    try (var producer = producer(properties)) {
      producer.send(new ProducerRecord<>(topic, value)).get();
      return "written";
    }
  }

  /** It stops at the first write that fails, or once the file exists, and gives the number of writes. */
  static String produceUntil(Properties properties, String topic, Path stop) throws Exception {
    try (var producer = producer(properties)) {
      int count = 0;
      for (; !Files.exists(stop); Thread.sleep(50)) {
        producer.send(new ProducerRecord<>(topic, count % 3, null, String.valueOf(count))).get();
        if (++count == 1) System.err.println("writing");
      }
      return String.valueOf(count);
    }
  }

  /** Reads so many records as a member of the group, and commits them. */
  static String consume(Properties given, String topic, String group, int count) {
    var properties = new Properties();
    properties.putAll(given);
    properties.putAll(Map.of("group.id", group, "auto.offset.reset", "earliest", "enable.auto.commit", "false", "max.poll.records", "1"));
    try (var consumer = new KafkaConsumer<>(properties, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(topic));
      var values = new ArrayList<String>();
      for (long endMs = System.currentTimeMillis() + 60_000; values.size() < count && System.currentTimeMillis() < endMs; )
        for (var record : consumer.poll(Duration.ofMillis(200))) values.add(record.value());
      consumer.commitSync();
      return String.join(",", values);
    }
  }
}
