// The API's reference page.
import setup from "./setup.js";

const token = document.querySelector("#token");
token.parentElement.hidden = !setup.tokenNeeded;

SwaggerUIBundle({
  url: "/openapi.json",
  domNode: document.querySelector("main"),
  validatorUrl: null,
  defaultModelsExpandDepth: 0,
  requestInterceptor(request) {
    if (token.value) request.headers.Authorization = `Bearer ${token.value.trim()}`;
    return request;
  },
});
