export async function short(output, context) {
  return output.length <= context.config.most;
}
