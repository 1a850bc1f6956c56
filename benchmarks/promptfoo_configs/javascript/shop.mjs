export default class Shop {
  constructor(options) {
    this.days = options.config.days;
  }

  id() {
    return "shop";
  }

  async callApi(prompt, context) {
    if (context.vars.topic === "object") return { output: { days: this.days }, metadata: { source: "faq" } };
    return { output: ` ${prompt}; ${this.days} days ` };
  }
}
