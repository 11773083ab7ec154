// A lock's Lease names its holder as "INSTALLATION/OPERATION".

export function parseHolder(holder: string): { installation: string; id: string } {
  const slash = holder.indexOf('/');
  return { installation: holder.slice(0, Math.max(slash, 0)), id: holder.slice(slash + 1) };
}
