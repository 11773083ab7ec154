// Prints quartz.tsv: seeded expressions, and what Quartz says of each. Run it with Quartz 2.5.2 on the class path:
//   java -cp quartz-2.5.2.jar test/vectors/QuartzVectors.java >test/vectors/quartz.tsv
import java.time.Instant;
import java.util.*;
import org.quartz.CronExpression;

public class QuartzVectors {
  static final Random random = new Random(7);
  static final String[] MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split(" ");
  static final String[] DAYS = "SUN MON TUE WED THU FRI SAT".split(" ");
  static final long START = Instant.parse("2027-01-01T00:00:00Z").getEpochSecond();
  static final long SPAN = 4 * 365 * 86400L;

  static int between(int min, int max) { return min + random.nextInt(max - min + 1); }

  static String item(int min, int max, String[] names) {
    int a = between(min, max), b = between(min, max), step = between(1, Math.min(max - min, 9));
    return switch (random.nextInt(names == null ? 6 : 8)) {
      case 0 -> "" + a;
      case 1, 2 -> a + "-" + b;
      case 3 -> a + "/" + step;
      case 4 -> (random.nextBoolean() ? "*/" : "/") + step;
      case 5 -> a + "-" + b + "/" + step;
      case 6 -> names[a - min];
      default -> names[a - min] + "-" + names[b - min].toLowerCase();
    };
  }

  static String field(int min, int max, String[] names) {
    if (random.nextInt(3) == 0) return "*";
    return item(min, max, names) + (random.nextInt(3) == 0 ? "," + item(min, max, names) : "");
  }

  static String days() {
    int weekday = between(1, 7);
    String named = random.nextBoolean() ? "" + weekday : DAYS[weekday - 1];
    String month = " " + field(1, 12, MONTHS) + " ";
    return switch (random.nextInt(14)) {
      case 0 -> "L" + month + "?";
      case 1 -> "L-" + between(1, 27) + month + "?";
      case 2 -> between(1, 28) + "W" + month + "?";
      case 3 -> (random.nextBoolean() ? "LW" : "L-" + between(1, 27) + "W") + month + "?";
      case 4 -> between(1, 28) + ",L" + month + "?";
      case 5 -> "?" + month + (random.nextInt(4) == 0 ? "" : named) + "L";
      case 6, 7 -> "?" + month + named + "#" + between(1, 5);
      case 8, 9, 10 -> field(1, 31, null) + month + "?";
      default -> "?" + month + field(1, 7, DAYS);
    };
  }

  static CronExpression parse(String text) throws Exception {
    CronExpression cron = new CronExpression(text);
    cron.setTimeZone(TimeZone.getTimeZone("GMT"));
    return cron;
  }

  /** Where nW moves from a Sunday, Quartz fires on the Monday but isSatisfiedBy denies it, so there the firing day counts. */
  static boolean holds(String text, long at) throws Exception {
    String[] fields = text.split(" ", 4);
    if (!fields[3].split(" ")[0].endsWith("W")) return parse(text).isSatisfiedBy(new Date(at * 1000));
    long midnight = at - at % 86400;
    Date day = parse("0 0 0 " + fields[3]).getTimeAfter(new Date((midnight - 4 * 86400) * 1000));
    return day != null && day.getTime() == midnight * 1000
      && parse(String.join(" ", fields[0], fields[1], fields[2], "* * ?")).isSatisfiedBy(new Date(at * 1000));
  }

  /** A line has the expression, then seconds since 1970, each with + if it is in the window and - if not. */
  public static void main(String[] args) throws Exception {
    String[] years = {"", "", " *", " 2028", " 2027-2029", " 2027,2030", " 2026/2"};
    for (int count = 0; count < 400; count++) {
      String text = String.join(" ", field(0, 59, null), field(0, 59, null), field(0, 23, null), days()) + years[random.nextInt(years.length)];
      CronExpression cron = parse(text);
      StringBuilder line = new StringBuilder(text);
      for (int round = 0; round < 3; round++) {
        long any = START + random.nextLong(SPAN);
        Date next = cron.getTimeAfter(new Date(any * 1000));
        long hit = next == null ? any : next.getTime() / 1000;
        for (long at : new long[] {any, hit, hit + 1, hit - 60, hit + 3600, hit - 86400, hit + 86400, hit + 7 * 86400})
          line.append('\t').append(holds(text, at) ? '+' : '-').append(at);
      }
      System.out.println(line);
    }
  }
}
